import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogates as sg

MARGINALS = {"kind": {"q": 1, "r": 3}, "a": stats.norm(), "b": stats.norm()}


def fit_sum(categories):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-4, 4, (60, 2)), columns=["a", "b"]).assign(kind=rng.choice(categories, 60))
    return sg.PCE(degree=1).fit(X, X.a + X.b + 4 * (X.kind == "r"))


def test_inputs_with_categorical_column_correlates_numeric_columns():
    inputs = sg.Inputs(MARGINALS, [[1, 0, 0], [0, 1, 0.5], [0, 0.5, 1]])
    result = sg.propagate(fit_sum(["p", "q", "r"]), inputs, n=2**14)
    assert (result.mean, result.variance) == pytest.approx((3, 3 + 16 * 3 / 16), rel=0.01)


def test_inputs_of_result_apply_to_model_with_other_category_codes():
    inputs = sg.propagate(fit_sum(["p", "q", "r"]), MARGINALS, n=2**12).law.inputs
    assert sg.propagate(fit_sum(["q", "r", "s"]), inputs, n=2**12).mean == pytest.approx(3, rel=0.01)


def test_inputs_rejects_correlation_with_categorical_column():
    with pytest.raises(ValueError, match=r"inputs\['kind'\] is categorical.*correlation to 0"):
        sg.Inputs(MARGINALS, [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])


def test_categories_for_numeric_column_raise():
    with pytest.raises(ValueError, match="'a' is numeric"):
        sg.propagate(fit_sum(["q", "r"]), MARGINALS | {"a": "q"})


def test_design_rejects_categorical_input():
    with pytest.raises(ValueError, match=r"inputs\['kind'\] is categorical"):
        sg.design(MARGINALS, 5)
