"""Yeh's concrete mixes. The copyright notice that must accompany the data is in `concrete.NOTICE`."""

from importlib.resources import files

import pandas as pd

from .._utils.parameter_checks import is_number


def load_concrete(age: int | None = 28) -> tuple[pd.DataFrame, pd.Series]:
    """Load the ingredients and the compressive strength of the concrete mixes tested at `age` days.

    The data is copyright Prof. I-Cheng Yeh.

    Parameters
    ----------
    age : int or None, default=28
        The age at testing, in days. None selects all 1,030 tests and adds an `age` column to `X`.

    Returns
    -------
    X : DataFrame
        The seven ingredients of each mix, in kg/m³.
    y : Series
        The compressive strength, in MPa.

    References
    ----------
    Yeh (1998). Modeling of strength of high-performance concrete using artificial neural networks. Cement and
    Concrete Research 28(12), 1797-1808.

    Examples
    --------
    >>> import surrogates as sg
    >>> X, y = sg.datasets.load_concrete()
    >>> X.shape, y.name
    ((425, 7), 'strength')
    """
    with (files(__package__) / "concrete.csv").open("rb") as file:
        table = pd.read_csv(file, dtype=float)
    if age is not None:
        tested_ages = sorted({int(days) for days in table["age"]})
        if not is_number(age) or age not in tested_ages:
            raise ValueError(
                f"No mix was tested at age={age!r}. Use one of {tested_ages}, or None for all ages."
            )
        table = table[table["age"] == age].drop(columns="age").reset_index(drop=True)
    return table.drop(columns="strength"), table["strength"]
