import pytest

import surrogates as sg


@pytest.mark.parametrize("analyze_model", [sg.sobol, sg.shapley, sg.propagate, sg.suggest])
def test_analysis_requires_one_fitted_output(analyze_model, rng):
    X = rng.random((12, 2))
    with pytest.raises(ValueError, match="not fitted"):
        analyze_model(sg.PCE())
    with pytest.raises(ValueError, match="output="):
        analyze_model(sg.PCE(degree=1).fit(X, X))
    column_result, vector_result = (analyze_model(sg.PCE(degree=1).fit(X, y)) for y in (X[:, :1], X[:, 0]))
    assert repr(column_result).replace("of y0", "of y") == repr(vector_result)
    selected_result = analyze_model(sg.PCE(degree=1).fit(X, X[:, ::-1]), output="y1")
    assert repr(selected_result).replace("of y1", "of y") == repr(vector_result)
