# One mean is far from the rest. James-Stein lowers the total risk, and nearly triples that coordinate's.
# Limited translation caps the harm.
title: The unlucky coordinate
seed: 1972
repetitions: 1e5
n: 10
means:
  - sparse: {count: 1, value: {from: 0, to: 10, steps: 21}}
estimators:
  - mle
  - james_stein
  - limited_translation: {variance: 1, limit: 0.75}
measures: [coordinate_risk, squared_bias, variance]
checks:
  - dominates: {estimator: james_stein, over: mle}
