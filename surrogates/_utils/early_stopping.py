"""The stopping rule of the searches over terms, degrees, ranks, penalties and noise levels."""

import math
from itertools import islice


class EarlyStopping:
    """The history of a score that a search minimizes.

    Attributes
    ----------
    best_score : float
        The lowest score so far.
    best_index : int
        The index of the first step that reached `best_score`.
    """

    def __init__(self) -> None:
        self.best_score, self.best_index = math.inf, 0
        self._scores: list[float] = []
        self._running_minima: list[float] = []

    def add_score(self, score: float) -> None:
        """Record the score of the next step. NaN counts as infinity."""
        if score < self.best_score:
            self.best_score, self.best_index = score, len(self._scores)
        self._scores.append(math.inf if math.isnan(score) else score)
        self._running_minima.append(self.best_score)

    def should_stop(self, n_iter_no_change: int, ratio: float = 1.0) -> bool:
        """Return whether no score of the last `n_iter_no_change` is below `ratio` times the prior best."""
        if len(self._scores) <= n_iter_no_change:
            return False
        threshold = ratio * self._running_minima[-n_iter_no_change - 1]
        return not any(score < threshold for score in islice(reversed(self._scores), n_iter_no_change))
