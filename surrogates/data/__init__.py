"""From a user's table to `TrainingData`: encoding, imputation, duplicate detection and splits."""
