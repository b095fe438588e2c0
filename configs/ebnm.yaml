# The comparison of families of priors by Willwerscheid, Carbonetto and Stephens, for their R package ebnm.
# The printed values are from the results in their repository: each is the mean over 10 repetitions of the root mean
# squared error. Each `se` is our estimate of that mean's own error.
title: The ebnm comparison of priors
seed: 2021
repetitions: 200
n: 1000
priors:
  - normal: {variance: 4}
  - student_t: {df: 5, scale: 1.5, null_share: 0.8}
estimators: [mle, normal_prior, point_normal, point_laplace, scale_mixture, npmle]
measures:
  - rmse
  - coverage: {level: 0.9}
checks:
  - measure: {name: rmse, estimator: mle, where: {family: normal}, equals: 1.0081, se: 0.006}
  - measure: {name: rmse, estimator: normal_prior, where: {family: normal}, equals: 0.8999, se: 0.006}
  - measure: {name: rmse, estimator: point_normal, where: {family: normal}, equals: 0.9003, se: 0.006}
  - measure: {name: rmse, estimator: point_laplace, where: {family: normal}, equals: 0.9175, se: 0.006}
  - measure: {name: rmse, estimator: scale_mixture, where: {family: normal}, equals: 0.9009, se: 0.006}
  - measure: {name: rmse, estimator: npmle, where: {family: normal}, equals: 0.9081, se: 0.006}
  - measure: {name: rmse, estimator: mle, where: {family: student_t}, equals: 1.0026, se: 0.009}
  - measure: {name: rmse, estimator: normal_prior, where: {family: student_t}, equals: 0.6634, se: 0.009}
  - measure: {name: rmse, estimator: point_normal, where: {family: student_t}, equals: 0.5307, se: 0.009}
  - measure: {name: rmse, estimator: point_laplace, where: {family: student_t}, equals: 0.5268, se: 0.009}
  - measure: {name: rmse, estimator: scale_mixture, where: {family: student_t}, equals: 0.5273, se: 0.009}
  - measure: {name: rmse, estimator: npmle, where: {family: student_t}, equals: 0.5340, se: 0.009}
