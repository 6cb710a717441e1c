| Proxy dataset: 128 of Yeh's mixes, 20% of the values missing | PCE | Kriging |
| :-- | --: | --: |
| No missing values, for reference | 8.50 | 8.42 |
| Imputed from the other inputs (default) | 10.2 | 9.60 |
| Imputed with column means | 11.4 | 10.1 |
| Imputed from the output: cross-validated error | 9.17 | 8.71 |
| Imputed from the output: error on new mixes | 11.0 | 10.3 |
