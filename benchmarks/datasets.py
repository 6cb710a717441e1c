"""The real datasets that the benchmarks share. Only the concrete dataset ships with the package."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import surrogates as sg


@dataclass(frozen=True)
class Dataset:
    """A named regression dataset. Rows with equal `groups` belong in the same cross-validation fold."""

    name: str
    X: pd.DataFrame
    y: pd.Series
    groups: pd.DataFrame | None = None


def load_datasets(data_directory: Path | None) -> list[Dataset]:
    """Return the concrete datasets, followed by those in `data_directory` unless it is None."""
    datasets = [
        Dataset("concrete, 28 days", *sg.datasets.load_concrete()),
        Dataset("concrete, all ages", *sg.datasets.load_concrete(age=None)),
    ]
    if data_directory is None:
        return datasets
    slump = sg.read_table(data_directory / "slump.csv")
    datasets += [Dataset(f"slump: {name}", slump.iloc[:, :7], slump[name]) for name in slump.columns[7:]]
    recycled = sg.read_table(data_directory / "recycled_aggregate_concrete.csv")
    studies = recycled[["Source", "Year of Publication"]]
    datasets.append(Dataset("recycled, by study", recycled.iloc[:, 3:-1], recycled.iloc[:, -1], studies))
    for name in ("airfoil", "power_plant"):
        table = sg.read_table(data_directory / f"{name}.csv")
        datasets.append(Dataset(name.replace("_", " "), table.iloc[:, :-1], table.iloc[:, -1]))
    return datasets
