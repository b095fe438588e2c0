# Total squared errors of the NPMLE, beside those of Koenker and Mizera (2014), Table 2.
# The printed values were read from R. Koenker's preprints and slides, not from the journal. Each `se` is our estimate
# of the printed figure's own error, from its 100 repetitions and its rounding.
title: Koenker and Mizera (2014), Table 2
seed: 2014
repetitions: 1000
n: 1000
means:
  - sparse: {count: [5, 50, 500], value: [3, 4, 5, 7]}
estimators: [npmle]
checks:
  - risk: {estimator: npmle, where: {count: 5, value: 3}, equals: 33, se: 1.07}
  - risk: {estimator: npmle, where: {count: 5, value: 4}, equals: 30, se: 1.48}
  - risk: {estimator: npmle, where: {count: 5, value: 5}, equals: 16, se: 1.4}
  - risk: {estimator: npmle, where: {count: 5, value: 7}, equals: 8, se: 0.79}
  - risk: {estimator: npmle, where: {count: 50, value: 3}, equals: 153, se: 2.55}
  - risk: {estimator: npmle, where: {count: 50, value: 4}, equals: 107, se: 3.04}
  - risk: {estimator: npmle, where: {count: 50, value: 5}, equals: 51, se: 2.58}
  - risk: {estimator: npmle, where: {count: 50, value: 7}, equals: 11, se: 1.24}
  - risk: {estimator: npmle, where: {count: 500, value: 3}, equals: 454, se: 4.49}
  - risk: {estimator: npmle, where: {count: 500, value: 4}, equals: 276, se: 5.1}
  - risk: {estimator: npmle, where: {count: 500, value: 5}, equals: 127, se: 4.23}
  - risk: {estimator: npmle, where: {count: 500, value: 7}, equals: 18, se: 1.77}
