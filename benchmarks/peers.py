"""The Kriging implementations of other libraries, for inputs in the unit cube."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.preprocessing import StandardScaler

from .harness import run_trial
from .older_python import fit_egobox, fit_libkriging, run_trial_in_worker


def fit_scikit_learn(X: np.ndarray, y: np.ndarray, kernel: str) -> Callable:
    """Fit scikit-learn's GP with `kernel` to `X` and `y`, and return `predict(X_test) -> (mean, std)`."""
    # The inputs are standardized because the optimizer starts from length scales of 1. On the unit cube, it
    # often converges from there to a white-noise model.
    scaler, length_scales = StandardScaler().fit(X), np.ones(X.shape[1])
    correlation = (
        kernels.Matern(length_scales, nu=2.5) if kernel == "matern52" else kernels.RBF(length_scales)
    )
    with warnings.catch_warnings(action="ignore"):
        model = GaussianProcessRegressor(kernels.ConstantKernel() * correlation, normalize_y=True)
        model.fit(scaler.transform(X), y)

    def predict_mean_std(X_test: np.ndarray) -> tuple:
        with warnings.catch_warnings(action="ignore"):
            return model.predict(scaler.transform(X_test), return_std=True)

    return predict_mean_std


# Each value takes the arguments of `run_trial` that follow `fit_model`.
KRIGING_PEERS = {
    "libKriging": partial(run_trial_in_worker, fit_libkriging),
    "scikit-learn": partial(run_trial, fit_scikit_learn),
    "egobox": partial(run_trial_in_worker, fit_egobox),
}


class NoisyScikitLearnGP(RegressorMixin, BaseEstimator):
    """scikit-learn's GP with a noise term, as used on experimental data. Inputs must be standardized."""

    MAX_ROW_COUNT = 1250

    def fit(self, X: np.ndarray, y: np.ndarray) -> NoisyScikitLearnGP:
        """Fit the GP to a random subset of at most `MAX_ROW_COUNT` rows of `X` and `y`."""
        row_indices = np.random.default_rng(0).permutation(len(X))[: self.MAX_ROW_COUNT]
        signal_kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(X.shape[1]), nu=2.5)
        with warnings.catch_warnings(action="ignore"):
            self.model_ = GaussianProcessRegressor(signal_kernel + kernels.WhiteKernel(0.1), normalize_y=True)
            self.model_.fit(X[row_indices], np.asarray(y)[row_indices])
        return self

    def predict(self, X: np.ndarray, return_std: bool = False) -> np.ndarray:
        """Return the predictive mean at `X`, and the standard deviation too if `return_std` is true."""
        return self.model_.predict(X, return_std=return_std)
