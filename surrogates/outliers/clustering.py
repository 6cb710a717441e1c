"""Tests of whether suspects lie together, as the rows of a peak or beyond a jump do."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import gammaln

from .._utils.arrays import Bools, Floats, Ints
from .pursuit import Block

# The significance level is divided equally among the extremes of the prediction, the extremes of the inputs,
# the neighborhoods in all inputs, and the neighborhoods in single inputs.
_SCAN_FAMILY_COUNT = 4
_PERMUTATION_COUNT = 2000


def compute_cluster_p_values(block: Block, unit_points: Floats, is_suspect: Bools) -> Floats:
    """Return the probability that the rows `is_suspect` would by chance be as concentrated as at each row.

    Only suspects whose errors have the same sign support each other. `unit_points` are the block's inputs,
    scaled to the unit cube. The probabilities have a Bonferroni correction, so they can exceed 1.
    """
    p_values, input_orders = np.full(len(unit_points), np.inf), np.argsort(unit_points.T, axis=1)
    for sign in (-1, 1):
        is_member = is_suspect & (sign * block.scores > 0)
        if not len(members := np.flatnonzero(is_member)):
            continue
        for orders in (
            np.argsort(-sign * block.predictions)[None],
            np.vstack([input_orders, input_orders[:, ::-1]]),
        ):
            _scan_orders(orders, is_member, 0, p_values)
        for point_sets in ([block.points, unit_points], unit_points.T[:, :, None]):
            orders = np.vstack([rank_neighbors(points, members) for points in point_sets])
            center_p_values = _scan_orders(orders, is_member, 1, p_values)
            p_values[members] = np.minimum(
                p_values[members], center_p_values.reshape(-1, len(members)).min(axis=0)
            )
        if len(members) > 1:
            p_values[members] = np.minimum(p_values[members], _test_whole_set(block, unit_points, members))
    return p_values


def rank_neighbors(points: Floats, row_indices: Ints) -> Ints:
    """Return the indices of all other `points`, nearest first, for each of `row_indices`."""
    distances = cdist(points[row_indices], points)
    distances[np.arange(len(row_indices)), row_indices] = np.inf
    return np.argsort(distances, axis=1, kind="stable")[:, :-1]


def _test_whole_set(block: Block, unit_points: Floats, members: Ints) -> float:
    """Return the probability that a random set of rows is as compact or as peripheral as `members`.

    The smallest p-value of several statistics is calibrated by permutation (Westfall and Young, 1993).
    """
    row_count, rng = len(unit_points), np.random.default_rng(0)
    indicators = np.tile(np.isin(np.arange(row_count), members) / len(members), (_PERMUTATION_COUNT, 1))
    indicators[1:] = rng.permuted(indicators[1:], axis=1)

    def compute_moments(points: Floats) -> tuple[Floats, Floats]:
        centered = points - points.mean(axis=0)
        squared_means = (indicators @ centered) ** 2
        return squared_means, indicators @ centered**2 - squared_means

    squared_means, variances = compute_moments(unit_points)
    # The offset keeps a few equal values of a discrete input from counting as infinitely compact.
    log_variance_ratios = np.log((variances + 1e-4) / (unit_points.var(axis=0) + 1e-4))
    statistics = [
        -squared_means.sum(axis=1),
        variances.sum(axis=1),
        compute_moments(block.points)[1].sum(axis=1),
        log_variance_ratios.min(axis=1),
        np.minimum(log_variance_ratios, 0).sum(axis=1),
    ]
    ranks = np.min([np.searchsorted(np.sort(values), values + 1e-12) for values in statistics], axis=0)
    return float(np.mean(ranks <= ranks[0]))


def _scan_orders(orders: Ints, is_member: Bools, omitted_count: int, p_values: Floats) -> Floats:
    """Test each prefix of each of `orders`, which omit `omitted_count` members, for an excess of members.

    Lower `p_values` in place for the members of each prefix, and return the smallest value of each order.
    """
    member_count, row_count = int(is_member.sum()) - omitted_count, orders.shape[1]
    prefixes = orders[:, : 2 * member_count + 4]
    is_hit, lengths = is_member[prefixes], np.arange(1, prefixes.shape[1] + 1)
    counts = np.arange(member_count + 1)[:, None]
    # The hypergeometric tail, by count and length. scipy.stats takes 50 times as long.
    probabilities = np.exp(
        _compute_log_binomial(lengths, counts)
        + _compute_log_binomial(row_count - lengths, member_count - counts)
        - _compute_log_binomial(row_count, member_count)
    )
    tails = np.cumsum(probabilities[::-1], axis=0)[::-1]
    prefix_p_values = tails[is_hit.cumsum(axis=1), lengths - 1] * _SCAN_FAMILY_COUNT * len(orders)
    position_p_values = np.minimum.accumulate(prefix_p_values[:, ::-1], axis=1)[:, ::-1]
    np.minimum.at(p_values, prefixes[is_hit], position_p_values[is_hit])
    return position_p_values[:, 0]


def _compute_log_binomial(n: Ints | int, k: Ints | int) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
