# Fitted priors against the oracle, with the coverage of their intervals, and Benjamini and Hochberg's rule.
title: Empirical Bayes fits
seed: 2016
repetitions: 300
n: 2000
priors:
  - spike_slab: {null_share: 0.825, variance: 4}
  - normal_mixture: {weights: [0.9, 0.1], means: [0, -3], variances: [0, 1]}
estimators: [james_stein, tweedie, deconvolution, npmle, point_normal, point_laplace, scale_mixture, fdr_threshold, oracle]
measures: [fdr, power, coverage]
