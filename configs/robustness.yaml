# The theorem assumes independent normal noise. Theory and SURE appear only where their assumptions hold.
title: Dependence and heavy tails
seed: 2010
repetitions: 1e5
n: 20
means:
  - constant: {norm: {from: 0, to: 15, steps: 16}}
noise:
  - normal
  - ar1: {rho: 0.8}
  - equicorrelated: {rho: 0.8}
  - student_t: {df: 6}
estimators: [james_stein, james_stein_plus]
checks:
  - dominates: {estimator: james_stein_plus, where: {noise: [normal, student_t]}}
  - dominates: {estimator: james_stein_plus, where: {noise: equicorrelated}, expect: fail}
