# Three rules that beat the MLE at every mean listed here, and yet do not dominate it.
# The first is refuted by a proof, the second by its exact risk, and the third by a search.
title: Three rules that do not dominate
seed: 1964
repetitions: 2e4
n: 10
means:
  - sparse: {count: 1, value: {from: 0, to: 4, steps: 9}}
estimators:
  - james_stein_plus: {constant: "2.05 * (n-2)", label: too much shrinkage}
  - soft_threshold: {threshold: 0.5}
  - sure_soft
checks:
  - dominates: {estimator: [too much shrinkage, soft_threshold, sure_soft], within: scenarios}
  - dominates: {estimator: [too much shrinkage, soft_threshold, sure_soft], expect: fail}
