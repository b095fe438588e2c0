# SURE is unbiased at every fixed value of a tuning parameter. The hard threshold jumps, so it has no SURE.
title: SURE follows the risk along a tuning path
seed: 1981
repetitions: 1e4
n: 256
means:
  - signal: {name: bumps, norm: 30}
estimators:
  - soft_threshold: {threshold: {from: 0, to: 3, steps: 13}}
  - hard_threshold: {threshold: {from: 0, to: 3, steps: 13}}
  - smoothing_spline: {penalty: {from: 0.01, to: 100, steps: 13, scale: log}}
