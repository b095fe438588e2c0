# Examples 1 and 4 of Xie, Kou and Brown (2012). Where the means depend on their variances, as in example 4, a prior
# that is fitted by likelihood does worse than one that is tuned by SURE.
# The checks hold the SURE rule to its limit as n grows. At n = 2000 it is still a little above that.
title: Xie, Kou and Brown (2012), examples 1 and 4
seed: 2012
repetitions: 500
n: [20, 50, 200, 2000]
models:
  - python: {function: xie_kou_brown.py:example_1, vectorized: true}
  - python: {function: xie_kou_brown.py:example_4, vectorized: true}
loss:
  python: {function: xie_kou_brown.py:mean_squared_error, vectorized: true, label: squared error / n}
estimators:
  - sure_linear: {toward: mean, label: by SURE}
  - normal_prior: {toward: mean, label: by likelihood}
checks:
  - measure: {name: risk, estimator: by SURE, where: {family: example_1, n: 2000}, at_least: 0.335737, at_most: "0.335737 + 2/n"}
  - measure: {name: risk, estimator: by SURE, where: {family: example_4, n: 2000}, at_least: 0.005104, at_most: "0.005104 + 0.5/n"}
  - dominates: {estimator: by SURE, over: by likelihood, where: {family: example_4, n: 2000}}
labels:
  example_1: Example 1
  example_4: Example 4
