# Stein's effect for Poisson counts. Under the loss sum((estimate - mu)^2 / mu), the rule of Clevenson and Zidek (1975)
# dominates the counts themselves, already at n = 2. Under `loss: squared` it does not:
# try that with the means `sparse: {count: 1, value: 8}`.
title: Poisson counts
seed: 1975
repetitions: 2e4
n: [2, 10, 50]
means:
  - constant: {value: [0.1, 0.5, 1, 2, 3, 4, 5, 6, 8]}
noise: poisson
loss: normalised
estimators: [mle, clevenson_zidek]
checks:
  - risk: {estimator: mle, equals: n}
  - risk: {estimator: clevenson_zidek, where: {n: 10, value: 2}, equals: 7.0379173433}
  - dominates: {estimator: clevenson_zidek}
