# Intervals from one fitted prior leave out its own uncertainty, and with few values they miss. Averaging over the
# prior, which is what `simstudy analyze` does, restores their coverage. A short chain keeps this study quick.
title: Intervals that carry the prior's uncertainty
seed: 1983
repetitions: 200
n: [8, 20, 50]
priors:
  - normal: {variance: 0.25}
  - spike_slab: {null_share: 0.5, variance: 4}
estimators:
  - averaged: {steps: 6000, label: averaged}
  - deconvolution
  - oracle
measures: [coverage]
checks:
  - measure: {name: coverage, estimator: averaged, at_least: 0.93}
  - measure: {name: coverage, estimator: deconvolution, at_least: 0.93, where: {family: normal}, expect: fail}
