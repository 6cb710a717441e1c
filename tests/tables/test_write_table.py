import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from surrogates.tables import read_table, write_table

FRAME = pd.DataFrame(
    {
        "=name": ["=1+1", "{=A1}", "<r>x</r>", "'@home"],
        "σ": [-1.5, np.nan, 1e-30, 1.234],
        "count": [1, -2, 3, 4],
        "outside": [True, False, True, False],
    }
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_round_trip_preserves_frame(tmp_path, suffix):
    path, expected = tmp_path / f"out{suffix}", FRAME.copy()
    write_table(FRAME, path)
    pd.testing.assert_frame_equal(read_table(path), expected, check_exact=True)
    pd.testing.assert_frame_equal(FRAME, expected)
    assert list(tmp_path.iterdir()) == [path]


def test_csv_escapes_text_but_not_numbers(tmp_path):
    write_table(pd.DataFrame({"+a": [-1.5, "-x", " =A1"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == ["'+a", "-1.5", "'-x", "' =A1"]


def test_workbook_contains_numbers_and_no_formulas(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "</f>" not in sheet
    assert "<v>-1.5</v>" in sheet


def test_parquet_converts_mixed_column_to_strings(tmp_path):
    write_table(pd.DataFrame({"a": [1.5, "broken"]}), tmp_path / "out.parquet")
    assert read_table(tmp_path / "out.parquet")["a"].tolist() == ["1.5", "broken"]


def test_interrupt_preserves_existing_file(tmp_path):
    class InterruptingValue:
        def __str__(self):
            raise KeyboardInterrupt

    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(pd.DataFrame({"a": [1, InterruptingValue()]}), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


WRITE_ABOVE_SIZE_LIMIT = """
import errno, resource, sys
import numpy as np, pandas as pd
from surrogates.tables import write_table

sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for row_count in 10, 100, 10_000:  # An xlsx writer fails in a different phase for each.
    try:
        write_table(pd.DataFrame(np.random.default_rng(0).random((row_count, 20))), sys.argv[1])
    except OSError as error:
        print(error.errno == errno.EFBIG, error.filename)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="requires RLIMIT_FSIZE")
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_full_disk_raises_os_error_with_target_path(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    path.write_text("old")
    result = subprocess.run(
        [sys.executable, "-c", WRITE_ABOVE_SIZE_LIMIT, path], capture_output=True, text=True
    )
    assert result.stderr == ""
    assert result.stdout == f"True {path}\n" * 3
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_invalid_path_or_oversized_sheet_raises(tmp_path):
    with pytest.raises(ValueError, match="must end in"):
        write_table(FRAME, tmp_path / "out.doc")
    with pytest.raises(ValueError, match="a sheet is limited to"):
        write_table(pd.DataFrame({"a": np.zeros(2**20)}), tmp_path / "out.xlsx")
    with pytest.raises(FileNotFoundError, match="does not exist"):
        write_table(FRAME, tmp_path / "missing" / "out.csv")
