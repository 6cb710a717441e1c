"""`Surrogate`, the predictor protocols, the fitted state of one output, and prediction intervals."""
