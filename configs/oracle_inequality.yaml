# Donoho and Johnstone (1994): at the threshold sqrt(2 log n), the soft threshold's risk is at most
# (2 log n + 1) (1 + sum(min(mu^2, 1))). With k means that are not 0, that is at most (2 log n + 1) (1 + k).
# The last check is a negative control: the leading term alone is too small.
title: The oracle inequality
seed: 1994
repetitions: 1e4
n: [100, 1000]
means:
  - sparse: {count: 5, value: {from: 0, to: 8, steps: 17}}
estimators: [soft_threshold]
checks:
  - measure: {name: risk, estimator: soft_threshold, at_most: "(2*log(n) + 1) * (1 + sum(min(mu^2, 1)))"}
  - worst_risk:
      estimator: soft_threshold
      within: [{sparse: 1}, {sparse: 5}, {sparse: 20}]
      at_most: "(2*log(n) + 1) * (1 + sparse)"
  - worst_risk: {estimator: soft_threshold, within: {sparse: 5}, at_most: "2*log(n) * sparse", expect: fail}
