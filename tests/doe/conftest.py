import pytest

import surrogates as sg


@pytest.fixture(scope="module")
def linear_model():
    X = sg.design({"a": (0, 1), "b": (0, 1), "c": (0, 1)}, 30)
    return sg.PCE(degree=1).fit(X, X @ [3, 2, 1])
