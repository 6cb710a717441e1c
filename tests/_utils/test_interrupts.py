import signal
from contextlib import suppress

import numpy as np
import pytest
from click.testing import CliRunner

import surrogates as sg
from surrogates.cli import main

X = np.random.default_rng(0).random((20, 2))


@pytest.fixture(autouse=True)
def default_handler():
    """A shell starts a background job with SIGINT ignored."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous_handler) is signal.default_int_handler


def convert_interrupt():
    """Act as numba's dispatcher does."""
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt as error:
        raise SystemError("returned a result with an exception set") from error


def discard_interrupt():
    """Act as a finalizer or a ctypes callback does."""
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


@pytest.fixture(params=[convert_interrupt, discard_interrupt])
def interrupted_pce(request, monkeypatch):
    fit_state = vars(sg.PCE)["_fit"]

    def fit_with_interrupt(self, data):
        request.param()
        return fit_state(self, data)

    monkeypatch.setattr(sg.PCE, "_fit", fit_with_interrupt)
    return sg.PCE(degree=1)


def test_interrupted_fit_raises_and_leaves_the_model_unfitted(interrupted_pce):
    with pytest.raises(KeyboardInterrupt):
        interrupted_pce.fit(X, X[:, 0])
    assert not hasattr(interrupted_pce, "n_features_in_")


def test_compare_does_not_report_an_interrupt_as_a_failed_model(interrupted_pce):
    with pytest.raises(KeyboardInterrupt):
        sg.compare(X, X[:, 0], {"PCE": interrupted_pce, "LOESS": sg.LOESS(0.5)}, cv=2, n_jobs=1)


@pytest.mark.usefixtures("interrupted_pce")
def test_interrupted_command_keeps_the_existing_model_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("runs.csv", X, delimiter=",", header="a,b", comments="")
    (tmp_path / "model").write_text("old")
    result = CliRunner().invoke(main, "fit runs.csv -t b -m pce,loess --folds 2 -j 1 -o model")
    assert (result.exit_code, (tmp_path / "model").read_text()) == (130, "old")


@pytest.mark.parametrize("row_count", [1, 20])
def test_interrupted_prediction_raises_keyboard_interrupt(row_count):
    class InterruptedPCE(sg.PCE):
        def _predict(self, X):
            convert_interrupt()

    with pytest.raises(KeyboardInterrupt):
        InterruptedPCE(degree=1).fit(X, X[:, 0]).predict(X[:row_count])


def test_custom_handler_that_does_not_raise_is_respected(interrupted_pce):
    signal_numbers = []
    signal.signal(signal.SIGINT, lambda signal_number, frame: signal_numbers.append(signal_number))
    interrupted_pce.fit(X, X[:, 0])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert signal_numbers == [signal.SIGINT] and interrupted_pce.n_features_in_ == 2
