# The same rule, (1 - 1/S)+ x, in each dimension. At n = 1 and 2 it gains near zero and loses further out.
title: The paradox begins at n = 3
seed: 1956
repetitions: 2e5
n: [1, 2, 3]
means:
  - constant: {norm: {from: 0, to: 6, steps: 25}}
estimators:
  - james_stein_plus: {constant: 1}
checks:
  - dominates: {estimator: james_stein_plus, over: mle, where: {n: [1, 2]}, expect: fail}
  - dominates: {estimator: james_stein_plus, over: mle, where: {n: 3}}
