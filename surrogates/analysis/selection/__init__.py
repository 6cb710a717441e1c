"""Detection of training rows that a search selected, which are not a sample of the input distribution."""
