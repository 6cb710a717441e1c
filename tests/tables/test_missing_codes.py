import numpy as np
import pandas as pd
import pytest

from surrogates._utils.errors import Argument, InputError
from surrogates.tables import fast_path, read_table, write_table

MEASUREMENTS = np.linspace(1.5, 12.5, 23).tolist()


@pytest.fixture(params=[".csv", "fast.csv", ".xlsx", ".parquet"])
def write_column(request, tmp_path, monkeypatch):
    if request.param == "fast.csv":
        monkeypatch.setattr(fast_path, "MIN_BYTE_COUNT", 0)

    def write_column(values):
        path = tmp_path / f"table{request.param}"
        # The padding exceeds the fast path's sample, so that only the entire column reveals a code.
        values = [values[0]] * 200 + values
        write_table(pd.DataFrame({"run": np.arange(len(values)), "y": values}), path)
        return path, np.array(values, float)

    return write_column


def get_advised_markers(path):
    with pytest.raises(InputError, match="common code for a missing value") as error_info:
        read_table(path)
    arguments = [part for part in error_info.value.message.parts if isinstance(part, Argument)]
    assert [argument.name for argument in arguments] == ["blanks", "blanks"]
    return [argument.value for argument in arguments]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (MEASUREMENTS, [-200]),
        (MEASUREMENTS, [-999.25, -9999, 999.9]),
        (MEASUREMENTS, [99, 99]),
        (MEASUREMENTS, [9.9e37]),
        (list(range(600, 2000, 50)), [-200]),
        (list(range(20, 80)), [-1, -1]),
        ([1, 2, 3], [-999]),
    ],
)
def test_isolated_code_raises_and_both_remedies_work(write_column, values, codes):
    path, expected = write_column(values + codes)
    missing_markers, keeping_markers = get_advised_markers(path)
    np.testing.assert_array_equal(read_table(path, blanks=keeping_markers)["y"], expected)
    expected[-len(codes) :] = np.nan
    np.testing.assert_array_equal(read_table(path, blanks=missing_markers)["y"], expected)


@pytest.mark.parametrize(
    "values",
    [
        [*np.linspace(300, 400, 20), 0, 0],
        [*np.linspace(0, 0.5, 20), -1, -1],
        [1, 0, -1, -1],
        [*MEASUREMENTS, -187.3, 4000],
        [*MEASUREMENTS, 99],
        [20, 25, -200, -200],
        [*range(0, 3000, 200), -200],
        [*range(100, 990, 7), 999],
        [1, 10, 100, 999],
    ],
)
def test_levels_and_outliers_are_data(write_column, values):
    path, expected = write_column(values)
    np.testing.assert_allclose(read_table(path)["y"], expected, rtol=1e-15)


def test_remedies_keep_other_markers_and_match_any_notation(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("x;y\n1;2,5\n2;-999,0\n3;n/a\n4;-9,99E2\n5;3,5\n")
    with pytest.raises(InputError, match=r"-999 \(row 3, column 'y'\)"):
        read_table(path)
    for markers, code in zip(get_advised_markers(path), [np.nan, -999], strict=True):
        np.testing.assert_array_equal(read_table(path, blanks=markers)["y"], [2.5, code, np.nan, code, 3.5])
