# A rule and its risk formula, with no Python. The second check is a negative control: the square is left off n - 2.
title: Checking a risk formula
seed: 1981
repetitions: 1e5
n: [3, 10]
means:
  - constant: {norm: [0, 1, 2, 4]}
estimators:
  - james_stein
  - shrink: {factor: "1 - (n-2)/(S+1)", label: smoothed}
checks:
  - risk: {estimator: james_stein, equals: "n - (n-2)^2 * E(1/S)"}
  - risk: {estimator: james_stein, equals: "n - (n-2) * E(1/S)", where: {n: 10}, expect: fail}
  - risk: {estimator: smoothed, equals: "n - (n-2) * E(((n-2)*S + 2*n) / (S+1)^2)"}
