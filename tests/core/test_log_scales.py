import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import surrogates as sg


def generate_table(seed, row_count=60):
    """Return a rate over six decades, a load, and an output over about five decades."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"k": 10 ** rng.uniform(-6, 0, row_count), "t": rng.uniform(1, 2, row_count)})
    return X, (X.k**-0.7 * np.exp(np.sin(3 * X.t) + 0.1 * X.t * np.log10(X.k))).rename("life")


@pytest.fixture(params=sg.MODEL_NAMES)
def model_class(request):
    return getattr(sg, request.param)


def test_fit_equals_taking_the_logarithms_by_hand(model_class):
    (X, y), queries = generate_table(0), generate_table(1, 30)[0]
    model = model_class().fit(X, y)
    by_hand = model_class().fit(X.assign(k=np.log(X.k)), np.log(y))
    assert model.log_columns_ == ["k", "life"]
    assert "of k, life" in model.summary(validate=False)
    assert_allclose(
        model.predict(queries), np.exp(by_hand.predict(queries.assign(k=np.log(queries.k)))), 0.02
    )


@pytest.mark.parametrize("name", ["Kriging", "PCE"])
def test_gradient_intervals_and_file_are_in_the_units_of_the_user(name, tmp_path):
    (X, y), queries = generate_table(0), generate_table(1, 100)[0].to_numpy()
    model = getattr(sg, name)().fit(X.to_numpy(), -y * np.random.default_rng(0).lognormal(0, 0.05, len(y)))
    for index, factors in enumerate(1e-5 * np.eye(2)):
        differences = model.predict(queries * (1 + factors)) - model.predict(queries * (1 - factors))
        assert_allclose(model.gradient(queries)[:, index] * queries[:, index], differences / 2e-5, rtol=1e-3)
    (low, high), truth = model.predict_interval(queries), -generate_table(1, 100)[1]
    assert (high < 0).all()
    assert np.mean((low <= truth) & (truth <= high)) > 0.95
    assert np.median(low / high) < 1.6
    model.save(tmp_path / "model.surrogate")
    assert_allclose(sg.load(tmp_path / "model.surrogate").predict_interval(queries), (low, high), rtol=1e-6)


def test_predictions_are_finite_and_flagged_at_and_below_zero():
    model, queries = sg.Kriging().fit(*generate_table(0)), [[0, 1.5], [-1, 1.5], [1e9, 1.5]]
    assert np.isfinite([*model.predict(queries, return_std=True), *model.predict_interval(queries)]).all()
    assert model.outside(queries).all()
    assert not model.outside([[0.3, 1.5], [3e-6, 1.5]]).any()


@pytest.mark.parametrize("name", ["PCE", "HDMR"])
def test_formula_equals_predict(name):
    model, namespace = getattr(sg, name)().fit(*generate_table(0)), {}
    exec(model.formula(), namespace)
    k, t = np.array([[1e-3, 1.2], [0.5, 1.9], [1e-9, 1.5], [0, 1.5], [-1e-7, 3]]).T
    assert_allclose(namespace["surrogate"](k, t), model.predict(np.column_stack([k, t])), rtol=1e-9)
    assert namespace["surrogate"](1e-3, 1.2) == pytest.approx(model.predict([[1e-3, 1.2]])[0])


def test_hdmr_components_sum_to_the_logarithm_of_the_prediction():
    X, y = generate_table(0)
    model = sg.HDMR().fit(X, y)
    total = model.coef_[0] + sum(model.component(names)(X) for names in model.components_)
    assert_allclose(total, np.log(model.predict(X)), atol=1e-3)


@pytest.mark.parametrize("name", ["Kriging", "PCE"])
def test_moments_of_a_lognormal_output_match_the_closed_form(name):
    inputs = {"a": stats.lognorm(2.0), "b": stats.norm()}
    X = sg.design(inputs, 60, method="sobol")
    result = sg.propagate(getattr(sg, name)(inputs=inputs).fit(X, X.a**0.4 * np.exp(0.6 * X.b)))
    assert (result.mean, result.std) == pytest.approx((np.exp(0.5), np.sqrt(np.e * (np.e - 1))), rel=0.03)


def test_prediction_is_the_mean_of_multiplicative_noise(rng):
    X = rng.random((1000, 1))
    model = sg.PCE().fit(X, np.exp(8 * X[:, 0] + 0.7 * rng.normal(size=1000)))
    assert model.predict([[0.5]])[0] == pytest.approx(np.exp(4 + 0.7**2 / 2), rel=0.08)


def test_linear_effect_of_a_skewed_input_stays_linear():
    X, _ = generate_table(0)
    assert sg.PCE().fit(X, 3 * X.k + X.t).log_columns_ == []


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (sg.Kriging(warp=False), []),
        (sg.Kriging(trend="linear"), []),
        (sg.Kriging(noise=1.0), ["k"]),
        (sg.PCE(degree=3), []),
        (sg.LRA(warp=False), []),
    ],
    ids=repr,
)
def test_settings_in_the_units_of_a_column_keep_it_linear(model, expected):
    assert model.fit(*generate_table(0)).log_columns_ == expected


@pytest.mark.parametrize("name", ["Kriging", "PCE"])
def test_mistyped_small_output_does_not_prevent_the_logarithm(name):
    X, y = generate_table(0)
    for row in (4, 11, 27):
        model = getattr(sg, name)().fit(X, y.where(y.index != row, y / 1000))
        assert (model.discounted_rows_, model.log_columns_) == ([row], ["k", "life"])


@pytest.mark.parametrize("column", ["k", "t"])
def test_intervals_cover_rows_with_a_missing_input(column):
    (X, y), (queries, truth) = generate_table(0), generate_table(1, 200)
    X.loc[:3, column], queries[column] = np.nan, np.nan
    model = sg.Kriging().fit(X, y)
    (low, high), mean = model.predict_interval(queries), model.predict(queries)
    assert ((low < mean) & (mean < high)).all()
    # The imputation error is evaluated at two points, which understates it for the oscillating effect of t.
    assert np.mean((low <= truth) & (truth <= high)) > {"k": 0.85, "t": 0.75}[column]


def test_outside_does_not_depend_on_the_order_of_the_outputs():
    X, y = generate_table(0)
    Y = pd.DataFrame({"cost": 3 * X.k + X.t, "life": y})
    for names in (["cost", "life"], ["life", "cost"]):
        assert sg.PCE().fit(X, Y[names]).outside([[1e-9, 1.5], [1e-3, 1.5]]).tolist() == [True, False]


@pytest.mark.parametrize("factor", [1e-170, 1e160])
def test_output_whose_square_is_not_representable_is_refused(factor):
    X, _ = generate_table(0)
    with pytest.raises(ValueError, match="Change its units"):
        sg.Kriging().fit(X, factor * X.t)


def test_slice_of_a_logarithmic_input_has_a_logarithmic_axis():
    ax = sg.plots.slices(sg.PCE().fit(*generate_table(0)), "k", level=None, ax=Figure().add_subplot())
    assert ax.get_xscale() == "log"
    assert np.ptp(np.diff(np.log(ax.lines[0].get_xdata()))) < 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_relative_noise_selects_the_logarithm_from_few_rows(seed):
    X = np.linspace(0, 1, 30)[:, None]
    y = np.exp(10 * X[:, 0] + np.random.default_rng(seed).normal(0, 0.1, 30))
    assert sg.PCE().fit(X, y).log_columns_ == sg.Kriging().fit(X, y).log_columns_ == ["y"]
