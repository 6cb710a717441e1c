"""Cross-validation of one model, and comparison of several models on the same folds."""
