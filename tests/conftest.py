from functools import partial

import numpy as np
import pytest

import surrogates as sg

# With their defaults, these models are dense Kriging on small tables. These settings reach their own code.
APPROXIMATE_SETTINGS = {
    "LocalGP": {"neighbors": 12},
    "VecchiaGP": {"neighbors": 12},
    "ClusterKriging": {"n_clusters": 2},
}
APPROXIMATE_FACTORIES = {
    f"{name}-approximate": partial(getattr(sg, name), **settings)
    for name, settings in APPROXIMATE_SETTINGS.items()
}
MODEL_FACTORIES = {name: getattr(sg, name) for name in sg.MODEL_NAMES} | APPROXIMATE_FACTORIES


@pytest.fixture(params=MODEL_FACTORIES)
def create_model(request):
    return MODEL_FACTORIES[request.param]


@pytest.fixture(params=APPROXIMATE_FACTORIES)
def create_approximate_model(request):
    return APPROXIMATE_FACTORIES[request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(0)
