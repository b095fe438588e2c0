# The means are drawn anew in each repetition. How near does each rule come to the oracle, which knows the prior?
title: Bayes risk under six priors
seed: 1956
repetitions: 1e4
n: 1000
priors:
  - normal: {variance: 1}
  - spike_slab: {null_share: 0.9, variance: 9}
  - discrete: {points: [-2, 2]}
  - laplace: {scale: 1}
  - student_t: {df: 10}
  - uniform: {low: 0, high: 4}
estimators:
  - mle
  - james_stein
  - james_stein: {toward: mean}
  - james_stein_plus
  - linear: {factor: 0.5}
  - soft_threshold: {threshold: 1}
  - sure_soft
  - tweedie
  - oracle
tables:
  - {name: regret, rows: estimator, columns: family, relative_to: oracle}
