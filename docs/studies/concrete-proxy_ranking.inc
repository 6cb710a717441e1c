| Proxy dataset: 128 of Yeh's mixes, 20% of the values missing | Imputed from the output, training rows | Imputed from the inputs, unseen mixes |
| :-- | --: | --: |
| LRA | 7.91 | 10.4 |
| Kriging (Matérn) | 6.79 | 10.4 |
| Kriging (defaults) | 2.25 | 10.6 |
| PC-Kriging | 0.0134 | 10.6 |
| Kriging (Gaussian) | 6.87 | 10.7 |
| Kriging (linear) | 5.19e-06 | 11.2 |
| PCE (BCS) | 7.86 | 11.2 |
| Kriging (exponential) | 0.000818 | 11.4 |
| PCE (LAR) | 8.14 | 11.4 |
| PCE (OMP) | 8.99 | 11.8 |
