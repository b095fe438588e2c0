# The largest x overstate their means. A posterior mean does not, however the values were picked (Efron, 2011), and
# Tweedie's formula comes near it without knowing the prior.
title: Selection bias, and its cure by Tweedie's formula
seed: 2011
repetitions: 1000
n: [100, 200, 500, 1000, 2000]
priors:
  - laplace: {scale: 1}
estimators: [mle, james_stein, tweedie, oracle]
measures:
  - selected_bias: {top: 20}
checks:
  - measure: {name: selected_bias, estimator: mle, at_least: 0.75}
  - measure: {name: selected_bias, estimator: tweedie, at_least: -0.25, at_most: 0.25}
  - measure: {name: selected_bias, estimator: oracle, equals: 0}
