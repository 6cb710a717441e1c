"""The estimators, one in each module. Each is a thin layer over the numerical packages."""
