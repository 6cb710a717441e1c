"""The discounted rows that a search must believe: the best run, and the first run beyond a threshold."""

import numpy as np

from ..core.fitted_output import FittedOutput
from ..outliers.failure_codes import find_failure_codes
from .acquisition import Goal


def restore_decisive_runs(fitted_output: FittedOutput, goal: Goal, threshold: float) -> FittedOutput:
    """Return `fitted_output`, or a refit that includes the discounted rows on which `goal` depends."""
    data, discounted = fitted_output.data, fitted_output.discounted_data
    if discounted is None or goal == "explore":
        return fitted_output
    (low, high), all_data = data.output_range, data.append_rows(discounted)
    if goal == "threshold":
        is_decisive = (discounted.y < threshold) & (threshold <= low) | (discounted.y > threshold) & (
            threshold >= high
        )
    else:
        is_decisive = discounted.y < low if goal == "minimize" else discounted.y > high
    is_decisive &= ~find_failure_codes(all_data)[len(data) :]  # a diverged run has no output
    if not is_decisive.any():
        return fitted_output
    restored_data = data.append_rows(discounted.take(np.flatnonzero(is_decisive)))
    log_scales, (low, high) = fitted_output.log_scales, restored_data.output_range
    if log_scales is not None and log_scales.has_log_output and low <= 0 <= high:
        refitted = fitted_output.estimator.fit_output(restored_data)
    else:
        refitted = fitted_output.refit(restored_data)
    refitted.discounted_data = None if is_decisive.all() else discounted.take(np.flatnonzero(~is_decisive))
    return refitted
