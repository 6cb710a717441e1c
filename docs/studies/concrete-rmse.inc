| Model | Paper | Ours, training rows | Random folds | Unseen mixes | ± over folds |
| :-- | --: | --: | --: | --: | --: |
| Kriging (defaults) | - | 1.93 | 4.74 | 6.39 | 1.05 |
| PC-Kriging | - | 2.09 | 5.06 | 6.50 | 0.995 |
| Kriging (linear) | - | 2.11 | 5.21 | 6.72 | 1.01 |
| Gradient boosting | - | - | 5.38 | 6.82 | 1.07 |
| Linear model | - | - | 7.17 | 7.22 | 1.32 |
| Random forest | - | - | 5.75 | 7.25 | 0.907 |
| Kriging (exponential) | 0.550 | 2.44 | 5.35 | 7.28 | 0.755 |
| PCE (OMP) | 3.39 | 7.19 | 7.46 | 7.39 | 0.929 |
| PCE (BCS) | - | 7.00 | 7.01 | 7.41 | 0.909 |
| LRA | 6.81 | 4.96 | 6.80 | 7.43 | 1.06 |
| Kriging (Matérn) | - | 3.58 | 6.02 | 7.57 | 0.831 |
| PCE (LAR) | 6.88 | 7.30 | 7.24 | 7.66 | 0.871 |
| Kriging (Gaussian) | 3.81 | 4.64 | 6.35 | 7.68 | 1.09 |
