| Model | MBE | MAE | RMSE | MAPE | R² | WI | LOO |
| :-- | --: | --: | --: | --: | --: | --: | --: |
| Kriging (defaults): ours, training rows | -0.000223 | 1.39 | 1.93 | 4.09 | 0.983 | 0.995 | 0.166 |
| Kriging (defaults): ours, unseen mixes | 0.00467 | 4.51 | 6.39 | 13.3 | 0.811 | 0.947 | - |
| PC-Kriging: ours, training rows | 0.0318 | 1.55 | 2.09 | 4.64 | 0.980 | 0.995 | 0.172 |
| PC-Kriging: ours, unseen mixes | -0.0519 | 4.68 | 6.50 | 13.5 | 0.804 | 0.945 | - |
| Kriging (linear): ours, training rows | 0.0355 | 1.56 | 2.11 | 4.62 | 0.979 | 0.995 | 0.177 |
| Kriging (linear): ours, unseen mixes | 0.0110 | 4.82 | 6.72 | 14.0 | 0.791 | 0.941 | - |
| Gradient boosting: ours, unseen mixes | 0.177 | 4.85 | 6.82 | 14.0 | 0.784 | 0.938 | - |
| Linear model: ours, unseen mixes | 0.0193 | 5.40 | 7.22 | 15.9 | 0.759 | 0.928 | - |
| Random forest: ours, unseen mixes | -0.0912 | 5.28 | 7.25 | 15.2 | 0.757 | 0.925 | - |
| Kriging (exponential): paper | -3.30e-13 | 0.210 | 0.550 | 0.560 | 0.999 | 1.00 | 0.0970 |
| Kriging (exponential): ours, training rows | 0.0477 | 1.77 | 2.44 | 5.19 | 0.972 | 0.993 | 0.206 |
| Kriging (exponential): ours, unseen mixes | 0.252 | 5.24 | 7.28 | 15.2 | 0.754 | 0.929 | - |
| PCE (OMP): paper | 1.20e-13 | 2.56 | 3.39 | 7.74 | 0.947 | 0.986 | 0.0810 |
| PCE (OMP): ours, training rows | 2.41e-15 | 5.52 | 7.19 | 16.7 | 0.760 | 0.928 | 0.246 |
| PCE (OMP): ours, unseen mixes | 0.00432 | 5.61 | 7.39 | 17.0 | 0.747 | 0.924 | - |
| PCE (BCS): ours, training rows | 3.21e-15 | 5.33 | 7.00 | 16.1 | 0.773 | 0.932 | 0.235 |
| PCE (BCS): ours, unseen mixes | 0.0705 | 5.56 | 7.41 | 16.5 | 0.746 | 0.924 | - |
| LRA: paper | -0.0690 | 5.43 | 6.81 | 17.8 | 0.785 | 0.936 | - |
| LRA: ours, training rows | 0.0613 | 3.83 | 4.96 | 11.9 | 0.886 | 0.968 | - |
| LRA: ours, unseen mixes | 0.151 | 5.55 | 7.43 | 17.0 | 0.744 | 0.925 | - |
| Kriging (Matérn): ours, training rows | 0.0424 | 2.70 | 3.58 | 7.99 | 0.941 | 0.984 | 0.218 |
| Kriging (Matérn): ours, unseen mixes | 0.229 | 5.38 | 7.57 | 15.9 | 0.735 | 0.923 | - |
| PCE (LAR): paper | 8.60e-15 | 5.32 | 6.88 | 16.4 | 0.781 | 0.935 | 0.258 |
| PCE (LAR): ours, training rows | 1.00e-15 | 5.52 | 7.30 | 16.1 | 0.753 | 0.925 | 0.256 |
| PCE (LAR): ours, unseen mixes | 0.0777 | 5.78 | 7.66 | 16.8 | 0.728 | 0.920 | - |
| Kriging (Gaussian): paper | 4.90e-13 | 2.79 | 3.81 | 7.98 | 0.933 | 0.982 | 0.139 |
| Kriging (Gaussian): ours, training rows | 0.110 | 3.46 | 4.64 | 10.3 | 0.900 | 0.972 | 0.212 |
| Kriging (Gaussian): ours, unseen mixes | 0.257 | 5.45 | 7.68 | 16.1 | 0.727 | 0.920 | - |
