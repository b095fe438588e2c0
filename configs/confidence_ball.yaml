# The usual 90% confidence ball, moved to the positive-part James-Stein estimate, covers more often at the same size
# (Hwang and Casella, 1982).
title: A recentred confidence ball
seed: 1982
repetitions: 2e4
n: [4, 10, 25]
means:
  - constant: {norm: {from: 0, to: 15, steps: 16}}
estimators: [mle, james_stein_plus]
measures:
  - python: {function: confidence_ball.py:inside, vectorized: true, level: 0.9, label: ball_coverage}
checks:
  - measure: {name: ball_coverage, estimator: mle, equals: level}
  - measure: {name: ball_coverage, estimator: james_stein_plus, at_least: level}
  - measure: {name: ball_coverage, estimator: james_stein_plus, at_most: level, where: {norm: {to: 4}}, expect: fail}
labels:
  ball_coverage: Coverage of the 90% ball
