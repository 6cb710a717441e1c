"""Detection of gross outliers among the outputs."""
