import math

import numpy as np
import pytest

from surrogates._utils.early_stopping import EarlyStopping


@pytest.mark.parametrize("ratio", [0.9, 1.0, 1.1])
@pytest.mark.parametrize("window", [1, 3])
def test_decision_equals_a_direct_comparison_of_the_history(ratio, window, rng):
    scores, stopping = rng.integers(1, 30, 40).astype(float), EarlyStopping()
    for count, score in enumerate(scores, 1):
        stopping.add_score(score)
        history = scores[:count]
        expected = count > window and history[-window:].min() >= ratio * history[:-window].min()
        assert stopping.should_stop(window, ratio) == expected
        assert (stopping.best_score, stopping.best_index) == (history.min(), np.argmin(history))


def test_nan_is_never_an_improvement():
    stopping = EarlyStopping()
    for score in (2.0, math.nan, 1.0):
        stopping.add_score(score)
    assert (stopping.best_index, stopping.should_stop(2)) == (2, False)
    stopping.add_score(math.nan)
    assert stopping.should_stop(1)
