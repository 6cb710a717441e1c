import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import surrogates as sg

WATER, SAND = ("mix", "water"), ("mix", 2)


@pytest.fixture
def X(rng):
    rows = pd.MultiIndex.from_product([["a", "b", "c"], [7, 3, 5, 11]])
    return pd.DataFrame(rng.random((12, 2)), rows, pd.MultiIndex.from_tuples([WATER, SAND]))


@pytest.fixture
def y(X):
    return X.to_numpy() @ [1, 2]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.DataFrame])
def test_plain_outputs_and_groups_are_paired_by_position(X, y, container):
    outputs, groups = container(y), container(np.arange(12) // 2)
    assert_allclose(sg.PCE(degree=1).fit(X, outputs, groups).predict(X).ravel(), y)
    comparison = sg.compare(X, outputs, {"PCE": sg.PCE(degree=1)}, 2, groups, baselines=True)
    assert not comparison.failures
    assert_allclose(comparison.predictions.ravel(), y)


def test_reordered_labels_raise_and_the_remedy_works(X, y):
    reordered = pd.Series(y, X.index)[::-1]
    with pytest.raises(ValueError, match=r"another order. Pass y.loc\[X.index\]"):
        sg.PCE(degree=1).fit(X, reordered)
    assert_allclose(sg.PCE(degree=1).fit(X, reordered.loc[X.index]).predict(X), y)


def test_errors_name_the_row_by_its_tuple(X, y):
    X.iloc[5, 0] = 2.0
    with pytest.raises(ValueError, match=r"in row \('b', 3\), outside"):
        sg.cross_validate(sg.PCE(degree=1, inputs=[(0, 1)] * 2), X, y, cv=2)
    X.iloc[5, 0] = np.inf
    with pytest.raises(ValueError, match=r"in row \('b', 3\)\."):
        sg.PCE(degree=1).fit(X, y)


def test_labels_are_kept_by_nested_folds_and_model_files(X, y, tmp_path):
    model = sg.PCE(degree=1).fit(X, y)
    assert model.training_data_.take(np.arange(4, 12)).take(np.array([1])).row_labels == [("b", 3)]
    model.save(tmp_path / "model.surrogate")
    loaded = sg.load(tmp_path / "model.surrogate")
    assert loaded.training_data_.row_labels[5] == "('b', 3)"
    assert_array_equal(loaded.predict_interval(X[[SAND, WATER]]), model.predict_interval(X))


def test_columns_are_selected_by_tuple(X, y):
    model = sg.PCE(degree=1).fit(X, y)
    assert_allclose(model.predict(pd.Series({SAND: 0.5, ("test", "age"): 28, WATER: 0.25})), 1.25)
    assert sg.suggest(model, bounds={WATER: 0.5})[str(WATER)].tolist() == [0.5]
    ax = sg.plots.slices(model, WATER, at={SAND: 0.5}, level=None, ax=Figure().subplots())
    water, prediction = ax.lines[0].get_data()
    assert_allclose(prediction, water + 1)


def test_suggest_keeps_the_index_of_candidates_without_column_names(X, y):
    model = sg.PCE(degree=1).fit(X, y)
    selected = sg.suggest(model, 2, candidates=X.set_axis([0, 1], axis=1))
    assert selected.index.nlevels == 2
    assert_array_equal(selected, X.loc[selected.index])


def test_inputs_keyed_by_column_tuples_survive_saving(rng, tmp_path):
    X = pd.DataFrame(rng.random((12, 2)), columns=pd.MultiIndex.from_product([["mix"], ["water", "sand"]]))
    model = sg.PCE(degree=1, inputs={("mix", "sand"): (0, 1), ("mix", "water"): (0, 3)})
    model.fit(X, X.iloc[:, 0].to_numpy()).save(tmp_path / "model")
    assert sg.propagate(sg.load(tmp_path / "model")).mean == pytest.approx(1.5)
