"""The surrogates that `compare` evaluates by default, selected by the size of the table."""

from dataclasses import dataclass
from math import inf

from ..core.surrogate import Surrogate
from ..models.auto import AutoSurrogate
from ..models.elastic_net import ElasticNetPolynomial
from ..models.hdmr import HDMR
from ..models.kriging import Kriging
from ..models.local_gp import LocalGP
from ..models.lra import LRA
from ..models.pc_kriging import PCKriging
from ..models.pce import PCE
from ..models.vecchia_gp import VecchiaGP


@dataclass(frozen=True)
class _SizeLimits:
    """The table sizes for which a model is a default candidate.

    The upper limits are approximately where eleven fits (ten folds and the final refit) become slow. Each
    model supports much larger tables.

    Attributes
    ----------
    min_row_count, max_row_count : float
        The inclusive range of the number of rows.
    max_feature_count : float
        The largest number of features.
    """

    min_row_count: float = 1
    max_row_count: float = inf
    max_feature_count: float = inf


_LIMITS_BY_MODEL_CLASS: dict[type[Surrogate], _SizeLimits] = {
    AutoSurrogate: _SizeLimits(max_row_count=600),
    Kriging: _SizeLimits(max_row_count=2000),
    PCKriging: _SizeLimits(max_row_count=600, max_feature_count=30),
    VecchiaGP: _SizeLimits(min_row_count=2001),
    LocalGP: _SizeLimits(min_row_count=2001, max_row_count=20_000, max_feature_count=60),
    PCE: _SizeLimits(),
    LRA: _SizeLimits(max_row_count=20_000, max_feature_count=30),
    HDMR: _SizeLimits(max_feature_count=30),
    ElasticNetPolynomial: _SizeLimits(max_feature_count=60),
}


def create_default_models(
    row_count: int, feature_count: int, random_state: int | None
) -> dict[str, Surrogate]:
    """Return the default candidates, by class name, for a table of `row_count` by `feature_count`."""
    return {
        model_class.__name__: model_class().set_params(random_state=random_state)
        for model_class, limits in _LIMITS_BY_MODEL_CLASS.items()
        if limits.min_row_count <= row_count <= limits.max_row_count
        and feature_count <= limits.max_feature_count
    }
