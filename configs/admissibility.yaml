# James-Stein is itself inadmissible. Strawderman's rule is admissible, and still dominates the MLE from n = 5.
title: A chain of dominance
seed: 1971
repetitions: 1e5
n: [5, 10]
means:
  - constant: {norm: {from: 0, to: 8, steps: 17}}
estimators: [james_stein, james_stein_plus, strawderman]
checks:
  - dominates: {estimator: james_stein_plus, over: james_stein}
  - dominates: {estimator: [james_stein, strawderman], over: mle}
