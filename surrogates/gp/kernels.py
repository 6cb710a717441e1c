"""Kernels: the correlation as a function of the scaled distance h."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Floats
from .._utils.parameter_checks import Auto, check_choice, is_number
from .._utils.schema import Stored, stored_as
from .kernel_evaluation import evaluate_builtin_kernel, pack_coefficients

__all__ = ["Exponential", "Gaussian", "Linear", "Matern32", "Matern52", "Matern92"]

type KernelName = Literal["linear", "exponential", "matern32", "matern52", "matern92", "gaussian"]
type KernelLike = Auto | KernelName | Kernel

NOT_POSITIVE_DEFINITE_MESSAGE = (
    "The kernel's correlation matrix on the training rows is not positive definite. For a user-defined "
    "kernel, check that it is valid in this number of dimensions, or pass separable=True."
)
_DIFFERENCE_STEP = 1e-5


@dataclass(frozen=True)
class Kernel:
    """The base class of kernels. A subclass implements `correlation`, and optionally `slope`.

    Parameters
    ----------
    separable : bool, default=False
        Whether to multiply one correlation for each input, instead of correlating the Euclidean distance.
    isotropic : bool, default=False
        Whether all inputs share one length scale, relative to each input's range in the training rows.
    anova : bool, default=False
        Whether to multiply the factors 1 - wⱼ + wⱼ k(hⱼ), with an estimated weight wⱼ for each input. Small
        weights make the function additive, and weights of 1 make the kernel separable.
    length_scales : float or array-like of shape (d,), optional
        Fixed length scales, in the units of the inputs. By default they are estimated.
    variance : float, optional
        A fixed variance of the process, in the squared units of the output. By default it is estimated.

    Examples
    --------
    >>> import surrogates as sg
    >>> class Cauchy(sg.Kernel):
    ...     def correlation(self, h):
    ...         return 1 / (1 + h**2)
    >>> Cauchy(separable=True).name
    'Cauchy, separable'
    """

    separable: Annotated[bool, Stored("separable")] = False
    isotropic: Annotated[bool, Stored("isotropic")] = False
    anova: Annotated[bool, Stored("anova")] = False
    length_scales: Annotated[ArrayLike | None, Stored("length_scales")] = None
    variance: Annotated[float | None, Stored("variance")] = None

    # Whether `slope` is continuous for h > 0, so that a gradient-based optimizer finds the optimum.
    is_smooth: ClassVar[bool] = True

    def correlation(self, h: Floats) -> Floats:
        """Compute the correlation, which must be positive definite and equal 1 at h = 0.

        Parameters
        ----------
        h : ndarray
            Non-negative distances, divided by the length scales.

        Returns
        -------
        ndarray
            The correlation at each distance, with the shape of `h`.

        Examples
        --------
        >>> import numpy as np
        >>> import surrogates as sg
        >>> sg.kernels.Linear().correlation(np.array([0.0, 0.25, 2.0]))
        array([1.  , 0.75, 0.  ])
        """
        raise NotImplementedError(f"{type(self).__name__} must define correlation(h).")

    def slope(self, h: Floats) -> Floats:
        """Compute the derivative of `correlation`.

        The default is a finite difference. An analytic override is faster and more accurate.

        Parameters
        ----------
        h : ndarray
            Non-negative distances, divided by the length scales.

        Returns
        -------
        ndarray
            The derivative with respect to the distance, with the shape of `h`.

        Examples
        --------
        >>> import numpy as np
        >>> import surrogates as sg
        >>> sg.kernels.Linear().slope(np.array([0.25, 2.0]))
        array([-1.,  0.])
        """
        lower, upper = np.maximum(h - _DIFFERENCE_STEP, 0), h + _DIFFERENCE_STEP
        return (self.correlation(upper) - self.correlation(lower)) / (upper - lower)

    @property
    def is_product(self) -> bool:
        """Whether the kernel is a product over the inputs, and not radial."""
        return self.separable or self.anova

    @property
    def profile(self) -> Self | Floats:
        """The function k(h) as the loops evaluate it: a built-in kernel's coefficients, or else `self`."""
        return self

    @property
    def name(self) -> str:
        """The class name and the structure, as `summary` shows them."""
        structure = "ANOVA" if self.anova else "separable" if self.is_product else "radial"
        return f"{type(self).__name__}, {structure}{', isotropic' if self.isotropic else ''}"

    # This method serves the package's other layers.
    def check_parameters(self, feature_count: int) -> None:
        if self.length_scales is not None:
            length_scales = np.asarray(self.length_scales, dtype=float)
            if length_scales.shape not in ((), (1,), (feature_count,)) or not (length_scales > 0).all():
                raise ValueError(
                    f"length_scales must be one positive number or {feature_count} (one for each feature), "
                    f"not {length_scales}."
                )
        if self.variance is not None and not (is_number(self.variance) and self.variance > 0):
            raise ValueError(f"The kernel's variance must be a positive number, not {self.variance!r}.")
        if self.profile is self and not np.allclose(self.correlation(np.zeros(1)), 1):
            raise ValueError(f"{type(self).__name__}.correlation must be 1 at distance 0.")


class _BuiltInKernel(Kernel):
    """A kernel that compiled loops evaluate from its coefficients, unless a subclass overrides it."""

    _coefficients: ClassVar[Floats]

    def correlation(self, h: Floats) -> Floats:
        return self._evaluate_with_derivative(h)[0]

    def slope(self, h: Floats) -> Floats:
        return super().slope(h) if self.profile is self else self._evaluate_with_derivative(h)[1]

    @property
    def profile(self) -> Self | Floats:
        is_overridden = type(self).correlation is not _BuiltInKernel.correlation
        return self if is_overridden else self._coefficients

    def _evaluate_with_derivative(self, h: Floats) -> Floats:
        results = np.empty((2, np.size(h)))
        evaluate_builtin_kernel(self._coefficients, np.array(h, dtype=float).ravel(), *results)
        return results.reshape(2, *np.shape(h))


@stored_as("LinearKernel")
class Linear(_BuiltInKernel):
    """The linear kernel, max(0, 1 - h).

    It is always a product over the inputs, because it is not positive definite on a Euclidean distance.

    Parameters
    ----------
    separable, isotropic, anova : bool, default=False
        The structure, as for `Kernel`.
    length_scales : float or array-like of shape (d,), optional
        Fixed length scales, in the units of the inputs.
    variance : float, optional
        A fixed variance of the process, in the squared units of the output.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.kernels.Linear().correlation([0.0, 0.5]).round(3).tolist()
    [1.0, 0.5]
    """

    _coefficients = pack_coefficients([1, -1])
    is_smooth = False

    @property
    def is_product(self) -> bool:
        return True


@stored_as("ExponentialKernel")
class Exponential(_BuiltInKernel):
    """The exponential kernel, exp(-h), which is the Matérn kernel with ν = 1/2.

    Parameters
    ----------
    separable, isotropic, anova : bool, default=False
        The structure, as for `Kernel`.
    length_scales : float or array-like of shape (d,), optional
        Fixed length scales, in the units of the inputs.
    variance : float, optional
        A fixed variance of the process, in the squared units of the output.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.kernels.Exponential().correlation([0.0, 0.5]).round(3).tolist()
    [1.0, 0.607]
    """

    _coefficients = pack_coefficients([1], linear_rate=1)


@stored_as("Matern32Kernel")
class Matern32(_BuiltInKernel):
    """The Matérn kernel with ν = 3/2, (1 + √3 h) exp(-√3 h).

    Parameters
    ----------
    separable, isotropic, anova : bool, default=False
        The structure, as for `Kernel`.
    length_scales : float or array-like of shape (d,), optional
        Fixed length scales, in the units of the inputs.
    variance : float, optional
        A fixed variance of the process, in the squared units of the output.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.kernels.Matern32().correlation([0.0, 0.5]).round(3).tolist()
    [1.0, 0.785]
    """

    _coefficients = pack_coefficients([1, 3**0.5], linear_rate=3**0.5)


@stored_as("Matern52Kernel")
class Matern52(_BuiltInKernel):
    """The Matérn kernel with ν = 5/2, (1 + √5 h + 5 h² / 3) exp(-√5 h).

    Parameters
    ----------
    separable, isotropic, anova : bool, default=False
        The structure, as for `Kernel`.
    length_scales : float or array-like of shape (d,), optional
        Fixed length scales, in the units of the inputs.
    variance : float, optional
        A fixed variance of the process, in the squared units of the output.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.kernels.Matern52().correlation([0.0, 0.5]).round(3).tolist()
    [1.0, 0.829]
    """

    _coefficients = pack_coefficients([1, 5**0.5, 5 / 3], linear_rate=5**0.5)


@stored_as("Matern92Kernel")
class Matern92(_BuiltInKernel):
    """The Matérn kernel with ν = 9/2, (1 + 3 h + 27 h² / 7 + 18 h³ / 7 + 27 h⁴ / 35) exp(-3 h).

    Parameters
    ----------
    separable, isotropic, anova : bool, default=False
        The structure, as for `Kernel`.
    length_scales : float or array-like of shape (d,), optional
        Fixed length scales, in the units of the inputs.
    variance : float, optional
        A fixed variance of the process, in the squared units of the output.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.kernels.Matern92().correlation([0.0, 0.5]).round(3).tolist()
    [1.0, 0.855]
    """

    _coefficients = pack_coefficients([1, 3, 27 / 7, 18 / 7, 27 / 35], linear_rate=3)


@stored_as("GaussianKernel")
class Gaussian(_BuiltInKernel):
    """The Gaussian (squared exponential) kernel, exp(-h² / 2).

    Parameters
    ----------
    separable, isotropic, anova : bool, default=False
        The structure, as for `Kernel`.
    length_scales : float or array-like of shape (d,), optional
        Fixed length scales, in the units of the inputs.
    variance : float, optional
        A fixed variance of the process, in the squared units of the output.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.kernels.Gaussian().correlation([0.0, 0.5]).round(3).tolist()
    [1.0, 0.882]
    """

    _coefficients = pack_coefficients([1], quadratic_rate=0.5)


KERNELS_BY_SMOOTHNESS: list[type[Kernel]] = [Exponential, Matern32, Matern52, Matern92, Gaussian]
_KERNEL_TYPES: list[type[Kernel]] = [Linear, *KERNELS_BY_SMOOTHNESS]
KERNEL_BY_NAME = {kernel_type.__name__.lower(): kernel_type for kernel_type in _KERNEL_TYPES}


def parse_kernel(kernel: KernelLike, feature_count: int) -> Kernel | None:
    """Validate the argument `kernel`, and return its `Kernel` object, or None for "auto"."""
    if isinstance(kernel, Kernel):
        kernel.check_parameters(feature_count)
        return kernel
    check_choice("kernel", kernel, ["auto", *KERNEL_BY_NAME], ", or a Kernel object")
    return None if kernel == "auto" else KERNEL_BY_NAME[kernel]()
