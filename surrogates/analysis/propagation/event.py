"""An event defined by limits on the output."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils.arrays import Floats
from ..._utils.parameter_checks import is_number


@dataclass(frozen=True)
class Event:
    """The output is less than `below`, or greater than `above`.

    With both limits, the event is the interval between them if `above < below`, and otherwise both tails.
    """

    below: float | None
    above: float | None

    @classmethod
    def from_limits(cls, below: float | None, above: float | None) -> Self:
        """Return the event for the user's `below` and `above`, or raise if they are invalid."""
        if below is None and above is None:
            raise ValueError("Pass below= or above=, or both.")
        for name, value in (("below", below), ("above", above)):
            if value is not None and not is_number(value):
                raise ValueError(f"{name} must be one finite number, not {value!r}.")
        return cls(below, above)

    def __str__(self) -> str:
        if self.below is None or self.above is None:
            return f"above {self.above:g}" if self.below is None else f"below {self.below:g}"
        if self._is_interval:
            return f"between {self.above:g} and {self.below:g}"
        return f"below {self.below:g} or above {self.above:g}"

    def format_arguments(self) -> str:
        """Return the keyword arguments that define this event."""
        limits = {"below": self.below, "above": self.above}
        return ", ".join(f"{name}={limit:g}" for name, limit in limits.items() if limit is not None)

    def compute_margins(self, values: Floats) -> Floats:
        """Return the signed distance of each of `values` from the event, which is negative inside it."""
        margins = [] if self.below is None else [values - self.below]
        margins += [] if self.above is None else [self.above - values]
        return np.max(margins, axis=0) if self._is_interval else np.min(margins, axis=0)

    @property
    def _is_interval(self) -> bool:
        return self.below is not None and self.above is not None and self.above < self.below
