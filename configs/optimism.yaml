# Does the minimiser of SURE have good risk? Its risk nears the best fixed parameter's as n grows,
# and the minimised SURE, which is too low, nears both.
title: The optimism of tuning by SURE
seed: 1995
repetitions: 1e4
n: {from: 10, to: 3000, steps: 8, scale: log}
priors:
  - spike_slab: {null_share: 0.8, variance: 4}
estimators: [sure_soft, sure_linear]
measures: [optimism]
