"""Local linear regression on plain arrays."""
