# Stein's paradox: from n = 3, James-Stein has lower risk than the MLE, whatever the means are.
title: James-Stein dominates the MLE
seed: 1961
repetitions: 1e5
n: [3, 10, 100]
means:
  - constant: {norm: {from: 0, to: 10, steps: 41}}
estimators: [mle, james_stein, james_stein_plus]
checks:
  - dominates: {estimator: james_stein, over: mle}
  - dominates: {estimator: james_stein_plus, over: james_stein}
