"""Input distributions, specified by the user or estimated from the training rows."""
