# Total squared errors for sparse means, beside those of Johnstone and Silverman (2004), Table 1.
# The printed values were read from R. Koenker's preprints and slides, not from the journal. Each `se` is our estimate
# of the printed figure's own error, from its 100 repetitions and its rounding.
title: Johnstone and Silverman (2004), Table 1
seed: 2004
repetitions: 1000
n: 1000
means:
  - sparse: {count: [5, 50, 500], value: [3, 4, 5, 7]}
estimators:
  - point_laplace: {summary: median, max_threshold: universal, label: laplace_median}
  - point_laplace: {summary: mean, max_threshold: universal, label: laplace_mean}
  - sure_soft
  - sure_hybrid
  - fdr_threshold: {q: 0.01, label: fdr_0.01}
  - fdr_threshold: {q: 0.1, label: fdr_0.1}
  - fdr_threshold: {q: 0.4, label: fdr_0.4}
  - soft_threshold: {threshold: universal, label: universal_soft}
  - hard_threshold: {threshold: universal, label: universal_hard}
checks:
  - risk: {estimator: laplace_median, where: {count: 5, value: 3}, equals: 36, se: 0.89}
  - risk: {estimator: laplace_median, where: {count: 5, value: 4}, equals: 32, se: 1.7}
  - risk: {estimator: laplace_median, where: {count: 5, value: 5}, equals: 17, se: 1.51}
  - risk: {estimator: laplace_median, where: {count: 5, value: 7}, equals: 8, se: 0.78}
  - risk: {estimator: laplace_median, where: {count: 50, value: 3}, equals: 214, se: 2.88}
  - risk: {estimator: laplace_median, where: {count: 50, value: 4}, equals: 156, se: 3.21}
  - risk: {estimator: laplace_median, where: {count: 50, value: 5}, equals: 101, se: 2.52}
  - risk: {estimator: laplace_median, where: {count: 50, value: 7}, equals: 73, se: 1.72}
  - risk: {estimator: laplace_median, where: {count: 500, value: 3}, equals: 857, se: 4.05}
  - risk: {estimator: laplace_median, where: {count: 500, value: 4}, equals: 873, se: 4.38}
  - risk: {estimator: laplace_median, where: {count: 500, value: 5}, equals: 783, se: 4.59}
  - risk: {estimator: laplace_median, where: {count: 500, value: 7}, equals: 658, se: 4.23}
  - risk: {estimator: laplace_mean, where: {count: 5, value: 3}, equals: 34, se: 0.82}
  - risk: {estimator: laplace_mean, where: {count: 5, value: 4}, equals: 32, se: 1.39}
  - risk: {estimator: laplace_mean, where: {count: 5, value: 5}, equals: 21, se: 1.26}
  - risk: {estimator: laplace_mean, where: {count: 5, value: 7}, equals: 11, se: 0.75}
  - risk: {estimator: laplace_mean, where: {count: 50, value: 3}, equals: 201, se: 2.18}
  - risk: {estimator: laplace_mean, where: {count: 50, value: 4}, equals: 169, se: 2.78}
  - risk: {estimator: laplace_mean, where: {count: 50, value: 5}, equals: 122, se: 2.36}
  - risk: {estimator: laplace_mean, where: {count: 50, value: 7}, equals: 85, se: 1.71}
  - risk: {estimator: laplace_mean, where: {count: 500, value: 3}, equals: 860, se: 3.94}
  - risk: {estimator: laplace_mean, where: {count: 500, value: 4}, equals: 888, se: 4.35}
  - risk: {estimator: laplace_mean, where: {count: 500, value: 5}, equals: 826, se: 4.4}
  - risk: {estimator: laplace_mean, where: {count: 500, value: 7}, equals: 708, se: 4.18}
  - risk: {estimator: sure_soft, where: {count: 5, value: 3}, equals: 38, se: 1.09}
  - risk: {estimator: sure_soft, where: {count: 5, value: 4}, equals: 42, se: 1.29}
  - risk: {estimator: sure_soft, where: {count: 5, value: 5}, equals: 42, se: 1.35}
  - risk: {estimator: sure_soft, where: {count: 5, value: 7}, equals: 43, se: 1.35}
  - risk: {estimator: sure_soft, where: {count: 50, value: 3}, equals: 202, se: 2.31}
  - risk: {estimator: sure_soft, where: {count: 50, value: 4}, equals: 209, se: 2.44}
  - risk: {estimator: sure_soft, where: {count: 50, value: 5}, equals: 210, se: 2.54}
  - risk: {estimator: sure_soft, where: {count: 50, value: 7}, equals: 210, se: 2.54}
  - risk: {estimator: sure_soft, where: {count: 500, value: 3}, equals: 829, se: 4.26}
  - risk: {estimator: sure_soft, where: {count: 500, value: 4}, equals: 835, se: 4.35}
  - risk: {estimator: sure_soft, where: {count: 500, value: 5}, equals: 835, se: 4.44}
  - risk: {estimator: sure_soft, where: {count: 500, value: 7}, equals: 835, se: 4.35}
  - risk: {estimator: sure_hybrid, where: {count: 5, value: 3}, equals: 42, se: 0.46}
  - risk: {estimator: sure_hybrid, where: {count: 5, value: 4}, equals: 63, se: 0.97}
  - risk: {estimator: sure_hybrid, where: {count: 5, value: 5}, equals: 73, se: 1.5}
  - risk: {estimator: sure_hybrid, where: {count: 5, value: 7}, equals: 76, se: 1.65}
  - risk: {estimator: sure_hybrid, where: {count: 50, value: 3}, equals: 417, se: 1.16}
  - risk: {estimator: sure_hybrid, where: {count: 50, value: 4}, equals: 620, se: 4.67}
  - risk: {estimator: sure_hybrid, where: {count: 50, value: 5}, equals: 210, se: 3.24}
  - risk: {estimator: sure_hybrid, where: {count: 50, value: 7}, equals: 210, se: 2.54}
  - risk: {estimator: sure_hybrid, where: {count: 500, value: 3}, equals: 829, se: 4.26}
  - risk: {estimator: sure_hybrid, where: {count: 500, value: 4}, equals: 835, se: 4.35}
  - risk: {estimator: sure_hybrid, where: {count: 500, value: 5}, equals: 835, se: 4.44}
  - risk: {estimator: sure_hybrid, where: {count: 500, value: 7}, equals: 835, se: 4.35}
  - risk: {estimator: fdr_0.01, where: {count: 5, value: 3}, equals: 43, se: 0.54}
  - risk: {estimator: fdr_0.01, where: {count: 5, value: 4}, equals: 51, se: 1.96}
  - risk: {estimator: fdr_0.01, where: {count: 5, value: 5}, equals: 26, se: 2.28}
  - risk: {estimator: fdr_0.01, where: {count: 5, value: 7}, equals: 5, se: 0.77}
  - risk: {estimator: fdr_0.01, where: {count: 50, value: 3}, equals: 392, se: 2.84}
  - risk: {estimator: fdr_0.01, where: {count: 50, value: 4}, equals: 299, se: 5.86}
  - risk: {estimator: fdr_0.01, where: {count: 50, value: 5}, equals: 125, se: 4.65}
  - risk: {estimator: fdr_0.01, where: {count: 50, value: 7}, equals: 55, se: 1.5}
  - risk: {estimator: fdr_0.01, where: {count: 500, value: 3}, equals: 2568, se: 12.58}
  - risk: {estimator: fdr_0.01, where: {count: 500, value: 4}, equals: 1332, se: 12.44}
  - risk: {estimator: fdr_0.01, where: {count: 500, value: 5}, equals: 656, se: 7.26}
  - risk: {estimator: fdr_0.01, where: {count: 500, value: 7}, equals: 524, se: 3.56}
  - risk: {estimator: fdr_0.1, where: {count: 5, value: 3}, equals: 40, se: 1.08}
  - risk: {estimator: fdr_0.1, where: {count: 5, value: 4}, equals: 35, se: 1.99}
  - risk: {estimator: fdr_0.1, where: {count: 5, value: 5}, equals: 19, se: 1.77}
  - risk: {estimator: fdr_0.1, where: {count: 5, value: 7}, equals: 13, se: 1.31}
  - risk: {estimator: fdr_0.1, where: {count: 50, value: 3}, equals: 280, se: 3.93}
  - risk: {estimator: fdr_0.1, where: {count: 50, value: 4}, equals: 175, se: 4.19}
  - risk: {estimator: fdr_0.1, where: {count: 50, value: 5}, equals: 113, se: 3.23}
  - risk: {estimator: fdr_0.1, where: {count: 50, value: 7}, equals: 102, se: 2.6}
  - risk: {estimator: fdr_0.1, where: {count: 500, value: 3}, equals: 1149, se: 8.37}
  - risk: {estimator: fdr_0.1, where: {count: 500, value: 4}, equals: 744, se: 6.1}
  - risk: {estimator: fdr_0.1, where: {count: 500, value: 5}, equals: 651, se: 4.72}
  - risk: {estimator: fdr_0.1, where: {count: 500, value: 7}, equals: 644, se: 4.32}
  - risk: {estimator: fdr_0.4, where: {count: 5, value: 3}, equals: 58, se: 2.71}
  - risk: {estimator: fdr_0.4, where: {count: 5, value: 4}, equals: 58, se: 3.27}
  - risk: {estimator: fdr_0.4, where: {count: 5, value: 5}, equals: 53, se: 3.37}
  - risk: {estimator: fdr_0.4, where: {count: 5, value: 7}, equals: 52, se: 3.43}
  - risk: {estimator: fdr_0.4, where: {count: 50, value: 3}, equals: 298, se: 4.93}
  - risk: {estimator: fdr_0.4, where: {count: 50, value: 4}, equals: 265, se: 5.21}
  - risk: {estimator: fdr_0.4, where: {count: 50, value: 5}, equals: 256, se: 5.23}
  - risk: {estimator: fdr_0.4, where: {count: 50, value: 7}, equals: 254, se: 5.27}
  - risk: {estimator: fdr_0.4, where: {count: 500, value: 3}, equals: 919, se: 5.45}
  - risk: {estimator: fdr_0.4, where: {count: 500, value: 4}, equals: 866, se: 4.87}
  - risk: {estimator: fdr_0.4, where: {count: 500, value: 5}, equals: 860, se: 4.92}
  - risk: {estimator: fdr_0.4, where: {count: 500, value: 7}, equals: 860, se: 4.8}
  - risk: {estimator: universal_soft, where: {count: 5, value: 3}, equals: 42, se: 0.46}
  - risk: {estimator: universal_soft, where: {count: 5, value: 4}, equals: 63, se: 0.97}
  - risk: {estimator: universal_soft, where: {count: 5, value: 5}, equals: 73, se: 1.5}
  - risk: {estimator: universal_soft, where: {count: 5, value: 7}, equals: 76, se: 1.65}
  - risk: {estimator: universal_soft, where: {count: 50, value: 3}, equals: 417, se: 1.16}
  - risk: {estimator: universal_soft, where: {count: 50, value: 4}, equals: 620, se: 2.91}
  - risk: {estimator: universal_soft, where: {count: 50, value: 5}, equals: 720, se: 4.48}
  - risk: {estimator: universal_soft, where: {count: 50, value: 7}, equals: 746, se: 5.3}
  - risk: {estimator: universal_soft, where: {count: 500, value: 3}, equals: 4156, se: 3.69}
  - risk: {estimator: universal_soft, where: {count: 500, value: 4}, equals: 6168, se: 9.2}
  - risk: {estimator: universal_soft, where: {count: 500, value: 5}, equals: 7157, se: 14.27}
  - risk: {estimator: universal_soft, where: {count: 500, value: 7}, equals: 7413, se: 16.77}
  - risk: {estimator: universal_hard, where: {count: 5, value: 3}, equals: 39, se: 1.02}
  - risk: {estimator: universal_hard, where: {count: 5, value: 4}, equals: 37, se: 1.87}
  - risk: {estimator: universal_hard, where: {count: 5, value: 5}, equals: 18, se: 1.82}
  - risk: {estimator: universal_hard, where: {count: 5, value: 7}, equals: 7, se: 0.88}
  - risk: {estimator: universal_hard, where: {count: 50, value: 3}, equals: 370, se: 2.3}
  - risk: {estimator: universal_hard, where: {count: 50, value: 4}, equals: 340, se: 5.29}
  - risk: {estimator: universal_hard, where: {count: 50, value: 5}, equals: 163, se: 5.28}
  - risk: {estimator: universal_hard, where: {count: 50, value: 7}, equals: 52, se: 1.45}
  - risk: {estimator: universal_hard, where: {count: 500, value: 3}, equals: 3672, se: 6.94}
  - risk: {estimator: universal_hard, where: {count: 500, value: 4}, equals: 3355, se: 17.13}
  - risk: {estimator: universal_hard, where: {count: 500, value: 5}, equals: 1578, se: 16.97}
  - risk: {estimator: universal_hard, where: {count: 500, value: 7}, equals: 505, se: 4.05}
labels:
  laplace_median: Laplace, median
  laplace_mean: Laplace, mean
  fdr_0.01: 'FDR, $q = 0.01$'
  fdr_0.1: 'FDR, $q = 0.1$'
  fdr_0.4: 'FDR, $q = 0.4$'
  universal_soft: Universal soft
  universal_hard: Universal hard
  count: non-zero means
tables:
  - {name: main, rows: estimator, columns: [count, value], se: false}
