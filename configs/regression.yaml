# Degrees of freedom in regression: the trace for ridge, and the size of the active set for the lasso.
title: Ridge and the lasso on a correlated design
seed: 1996
repetitions: 1000
n: 100
means:
  - regression: {design: gaussian, columns: 20, correlation: 0.5, coefficients: [1, -0.7, 0.5]}
estimators:
  - ridge: {penalty: {from: 1, to: 100, steps: 7, scale: log}}
  - lasso: {penalty: {from: 1, to: 40, steps: 7, scale: log}}
  - ridge: {penalty: sure}
  - lasso: {penalty: sure}
