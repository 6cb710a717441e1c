"""The test functions and designs that the benchmarks share."""

from dataclasses import dataclass

import numpy as np
import uqtestfuns
from scipy.stats import qmc

from .harness import Observations

TAIL_PROBABILITY = 1e-3


@dataclass(frozen=True)
class BenchmarkFunction:
    """A test function of `uqtestfuns`, with its inputs rescaled to the unit cube.

    Attributes
    ----------
    name : str
        The class name in `uqtestfuns`.
    input_count : int
        The number of inputs.
    has_variable_dimension : bool
        Whether the class takes the number of inputs as an argument.
    """

    name: str
    input_count: int
    has_variable_dimension: bool = False

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Evaluate the function at the rows of `X`, which lie in the unit cube."""
        function_class = getattr(uqtestfuns, self.name)
        function = (
            function_class(input_dimension=self.input_count)
            if self.has_variable_dimension
            else function_class()
        )
        # A non-uniform input is truncated at both tails, and then sampled uniformly like the others.
        truncated_levels = [TAIL_PROBABILITY, 1 - TAIL_PROBABILITY]
        lower_bounds, upper_bounds = np.transpose(
            [
                marginal.icdf(
                    np.array([0.0, 1.0] if marginal.distribution == "uniform" else truncated_levels)
                )
                for marginal in function.prob_input.marginals
            ]
        )
        return np.ravel(function(lower_bounds + X * (upper_bounds - lower_bounds)))

    def make_training_set(self, row_count: int, seed: int) -> Observations:
        """Return a Latin hypercube of `row_count` rows drawn with `seed`, and the function's values there."""
        X = qmc.LatinHypercube(self.input_count, rng=seed).random(row_count)
        return X, self(X)

    def make_test_set(self, row_count: int = 2000) -> Observations:
        """Return `row_count` uniform random rows drawn with a fixed seed, and the function's values there."""
        X = np.random.default_rng(12345).random((row_count, self.input_count))
        return X, self(X)


BOREHOLE = BenchmarkFunction("Borehole", 8)
ISHIGAMI = BenchmarkFunction("Ishigami", 3)
OTL_CIRCUIT = BenchmarkFunction("OTLCircuit", 6)
PISTON = BenchmarkFunction("Piston", 7)
ROBOT_ARM = BenchmarkFunction("RobotArm", 8)
WING_WEIGHT = BenchmarkFunction("WingWeight", 10)

# The defaults were tuned on these and on other low-dimensional functions, never on `HELD_OUT_FUNCTIONS`.
TUNING_FUNCTIONS = [
    BOREHOLE,
    ISHIGAMI,
    PISTON,
    ROBOT_ARM,
    WING_WEIGHT,
    BenchmarkFunction("Franke1", 2),
    BenchmarkFunction("LimNonPoly", 2),
    BenchmarkFunction("DetteCurved", 3),
    BenchmarkFunction("Friedman6D", 6),
    BenchmarkFunction("SobolG", 5, has_variable_dimension=True),
    BenchmarkFunction("GenzContinuous", 4, has_variable_dimension=True),
    BenchmarkFunction("Welch20D", 20),
    BenchmarkFunction("Ackley", 3, has_variable_dimension=True),
    BenchmarkFunction("BratleyD", 6, has_variable_dimension=True),
    BenchmarkFunction("DampedOscillator", 7),
    BenchmarkFunction("DetteExp", 3),
    BenchmarkFunction("Flood", 8),
    BenchmarkFunction("Franke4", 2),
    BenchmarkFunction("GenzDiscontinuous", 3, has_variable_dimension=True),
    BenchmarkFunction("GenzOscillatory", 5, has_variable_dimension=True),
    BenchmarkFunction("GenzProductPeak", 3, has_variable_dimension=True),
    BenchmarkFunction("McLainS2", 2),
    BenchmarkFunction("Rosenbrock", 4, has_variable_dimension=True),
    BenchmarkFunction("Sulfur", 9),
]
HELD_OUT_FUNCTIONS = [
    OTL_CIRCUIT,
    BenchmarkFunction("Cheng2D", 2),
    BenchmarkFunction("Dette8D", 8),
    BenchmarkFunction("UndampedOscillator", 6),
    BenchmarkFunction("FourBranch", 2),
    BenchmarkFunction("GenzCornerPeak", 5, has_variable_dimension=True),
    BenchmarkFunction("Alemazkoor20D", 20),
    BenchmarkFunction("Franke2", 2),
    BenchmarkFunction("GenzGaussian", 4, has_variable_dimension=True),
    BenchmarkFunction("RSSpeedReducerShaft", 5),
    BenchmarkFunction("SobolGStar", 4, has_variable_dimension=True),
    BenchmarkFunction("SobolLevitan", 6, has_variable_dimension=True),
]
