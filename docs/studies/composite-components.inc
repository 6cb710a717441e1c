| Component | Relevance to C11, % | Explained variance of the statistics, % |
| :-- | --: | --: |
| pc1 | 61.3 | 98.9 |
| pc7 | 17.3 | 0.0480 |
| pc4 | 8.88 | 0.0745 |
| pc2 | 4.94 | 0.278 |
| pc6 | 3.76 | 0.0538 |
| pc9 | 0.813 | 0.0367 |
