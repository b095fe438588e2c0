# Under a known covariance C, (1 - c / x'C^-1 x) x is minimax only up to c = 2 (tr C / its greatest eigenvalue - 2)
# (Bock, 1975). James and Stein's n - 2 is beyond that here. Berger's (1976) rule dominates for any C.
# The means lie along the diagonal, which is the direction of greatest variance, and the worst for such rules.
title: Bock's bound, and Berger's rule
seed: 1976
repetitions: 2e4
n: 10
noise:
  equicorrelated: {rho: 0.25}
means:
  - constant: {norm: {from: 0, to: 20, steps: 21}}
estimators:
  - bock: {constant: "2 * (n / (1 + (n-1) * noise_rho) - 2)", label: at Bock's bound}
  - bock: {constant: "n - 2", label: with n - 2}
  - berger
checks:
  - dominates: {estimator: at Bock's bound}
  - dominates: {estimator: with n - 2, expect: fail}
  - dominates: {estimator: berger}
