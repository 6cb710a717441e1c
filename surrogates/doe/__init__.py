"""Design of experiments: initial designs, and the next runs by an acquisition function."""
