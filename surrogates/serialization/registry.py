"""The model classes that a file may name. A model is stored under its public name."""

import surrogates

from ..core.surrogate import Surrogate


def get_model_class(name: object) -> type[Surrogate] | None:
    """Return the built-in model `name`, or None. Importing it registers the record types of its state."""
    return getattr(surrogates, str(name)) if name in surrogates.MODEL_NAMES else None
