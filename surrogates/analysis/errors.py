"""The error with which an analysis declines to give an unreliable result."""


class UnreliableResultError(ValueError):
    """The arguments are valid, but the model or its training rows do not support the requested result."""
