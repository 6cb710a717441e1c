| Model and inputs | Training volumes | MAE | MSE | MAE relative to the best local GP |
| :-- | --: | --: | --: | --: |
| Local GP, 6 components | 7,168 | 4.79 | 43.5 | 2.64 |
| Local GP, 15 components | 7,168 | 1.93 | 7.76 | 1.06 |
| Local GP, 30 components | 7,168 | 1.82 | 6.97 | 1.01 |
| Local GP, 60 components | 7,168 | 1.81 | 7.17 | 1.00 |
| VecchiaGP, descriptors | 7,168 | 0.361 | 0.280 | 0.199 |
| PCE, descriptors | 7,168 | 0.363 | 0.279 | 0.200 |
| Kriging, descriptors | 200 | 0.466 | 0.457 | 0.257 |
