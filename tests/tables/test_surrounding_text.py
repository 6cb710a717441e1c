import numpy as np
import pandas as pd
import pytest

from surrogates._utils.errors import Argument, InputError
from surrogates.tables import fast_path, read_table

VALUES = np.random.default_rng(0).uniform(1, 9, (6, 3)).round(2)
NAMES = ["x", "load", "y"]
SETTINGS = "".join(f"Gain of channel_{index},{index}.5\n" for index in range(300))
PROSE = """Reference data for regression
File format:   ASCII
               Data     (lines 21 to 26)

Description:   These data result from a study, by Li (1978), of
               the volume of
               14 Observations

        Start 1     Start 2     Parameter
  b1 =   500         250        2.38E+02
  b2 =     0.1         0.5      5.50E-04

Residual Sum of Squares:        1.24E-01
Degrees of Freedom:             12

"""


def format_rows(separator, values=VALUES, start="", end=""):
    return "".join(start + separator.join(map(str, row)) + end + "\n" for row in values)


CSV = "x,load,y\n" + format_rows(",")


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, **options):
        (tmp_path / "table.dat").write_text(content)
        return read_table(tmp_path / "table.dat", **options)

    return read_content


def assert_equals_reference(frame, names=NAMES, values=VALUES):
    pd.testing.assert_frame_equal(frame, pd.DataFrame(values, columns=names), check_exact=True)


PREAMBLES = {
    "vectors in comments": ("# Forces\n# up : (0.0 1.0 0.0)\n# speed : 2\n#\n# x  \tload \ty\n", "  \t"),
    "percent comments": ('% Model,"a.mph\n% Date,"May 1, 2024"\n% Nodes,6\n% x,load,y\n', ","),
    "title above comments": ("Results\n# Forces\n# x\tload\ty\n", "\t"),
    "mark without a space": ("%x load y\n", "    "),
    "hash without a space": ("#x,load,y\n", ","),
    "mark in its own cell": ("#\tx\tload\ty\n", "\t"),
    "rule below the header": ("# Tests\n# x load y\n# -------\n", " "),
    "commented units": ("# Tests of May\n# x load y\n# [m] [kN] [mm]\n", " "),
    "commas in the header only": ("# x, load, y\n", " "),
    "spaces in the header only": ("# x load y\n", "\t"),
    "comments above a header": ("# by our lab\n# made in May\nx load y\n", " "),
    "many comments": ("# a remark, of 3 cells, or 7\n" * 3000 + "# x,load,y\n", ","),
    "prose": (PROSE + "Data:   x     load     y\n", "   "),
    "parameter list": ("b = 1 2 3 4\n" * 5 + "\nData: x load y\n", " "),
    "prose above commas": (PROSE + "x,load,y\n", ","),
    "prose above semicolons": (PROSE + "x;load;y\n", ";"),
    "settings": (SETTINGS + "x,load,y\n", ","),
    "padded settings": (SETTINGS.replace("\n", ",\n") + "x,load,y\n", ","),
    "settings of the table's width": ("Operator,Li,Oslo\nChannel,A,B\n\nx,load,y\n", ","),
}


@pytest.mark.parametrize("variant", PREAMBLES)
def test_preamble_is_skipped(read_content, variant):
    preamble, separator = PREAMBLES[variant]
    content = preamble + format_rows(separator)
    assert_equals_reference(read_content(content))
    assert read_content(content, numbered=True).index[0] == preamble.count("\n") + 1
    header = preamble[: preamble.rindex("load")].count("\n") + 1
    assert_equals_reference(read_content(content, header=header))
    assert_equals_reference(read_content(content, header=None), ["x1", "x2", "x3"])


@pytest.mark.parametrize(
    ("header", "separator", "names"),
    [
        ("% Nodes: 6\n% x     freq (GHz)    T max (K)", " ", ["x", "freq (GHz)", "T max (K)"]),
        ("x (m) load [kN m] y", " ", ["x (m)", "load [kN m]", "y"]),
        ("% fly ash,load,y", ",", ["% fly ash", "load", "y"]),
        ("# Tests\n% fly ash,load,y", ",", ["% fly ash", "load", "y"]),
        ("%Cr %Ni y", " ", ["%Cr", "%Ni", "y"]),
        ("#,load,y", ",", ["#", "load", "y"]),
        ("# Tests of the lab", " ", ["x1", "x2", "x3"]),
    ],
)
def test_names_keep_their_spaces_and_marks(read_content, header, separator, names):
    assert_equals_reference(read_content(f"{header}\n{format_rows(separator)}"), names)


def test_logger_file_with_empty_first_column_and_omitted_comments(read_content):
    preamble = (
        "Logger\t\nSeparator\tTab\n***End***\t\n\t\nChannels\t3\t\t\nSamples\t6\t6\t6\t\n***End***\t\t\t\n"
    )
    rows = format_rows("\t", start="\t").replace(".", ",")
    frame = read_content(preamble + "Time\tx\tload (in)\ty\tComment\n" + rows)
    assert frame[["Time", "Comment"]].isna().all(axis=None)
    assert_equals_reference(frame.dropna(axis=1), ["x", "load (in)", "y"])


@pytest.mark.parametrize(
    ("preamble", "separator"),
    [
        (PROSE + "the position load y\n", " "),
        (PROSE, " "),
        ("Operator,Li,Oslo\nChannel,A,B\nSensor,C,D\nx,load,y\n", ","),
    ],
)
def test_first_advice_of_error_gives_all_values(read_content, preamble, separator):
    content = preamble + format_rows(separator)
    with pytest.raises(InputError, match="header=") as error_info:
        read_content(content)
    advice = next(
        part
        for part in error_info.value.message.parts
        if isinstance(part, Argument) and part.value is not ...
    )
    np.testing.assert_array_equal(read_content(content, **{advice.name: advice.value}), VALUES)


def test_failed_first_runs_are_not_a_preamble(read_content):
    frame = read_content("x,load,y\n1,2,broken\n\nerror,error,error\n" + format_rows(","))
    assert list(frame) == NAMES
    assert len(frame) == 2 + len(VALUES)


@pytest.mark.parametrize(
    ("header", "repetition", "separator"),
    [
        ("x,load,y\n", "x,load,y\n", ","),
        ("x,load,y\n", "\n\ufeffX, Load, Y\n", ","),
        ("x;load;y\nm;kN;mm\n", "x;load;y\nm;kN;mm\n", ";"),
        ("Batch 1\nDate,2024\nx,load,y\n", "\nBatch 2\nDate,2024\nx,load,y\n", ","),
        ("# Run 1\n# x\tload\ty\n", "# Run 2\n# x\tload\ty\n", "\t"),
        ("%x load y\n", "%x load y\n", " "),
        ("Data: x load y\n", "Data: x load y\n", " "),
    ],
)
def test_repeated_header_is_skipped(read_content, header, repetition, separator):
    frame = read_content(header + repetition.join([format_rows(separator)] * 3))
    assert_equals_reference(frame, values=np.tile(VALUES, (3, 1)))


def test_repeated_header_below_fast_path_sample_is_skipped(read_content, monkeypatch):
    monkeypatch.setattr(fast_path, "MIN_BYTE_COUNT", 0)
    frame = read_content(("x,load,y\n" + format_rows(",") * 50) * 2)
    assert_equals_reference(frame, values=np.tile(VALUES, (100, 1)))


@pytest.mark.parametrize("second_header", ["y,load,x\n", "\nspeed,torque,power\n"])
def test_second_table_with_other_columns_raises(read_content, second_header):
    content, row = CSV + second_header + format_rows(","), 7 + second_header.count("\n")
    with pytest.raises(InputError, match=rf"second table.*skip_rows=\[{row}\]"):
        read_content(content)
    assert_equals_reference(read_content(content, skip_rows=[row]), values=np.tile(VALUES, (2, 1)))


@pytest.mark.parametrize(
    "legend",
    [
        "\nx,position,m\nload,applied force,kN\ny,deflection,mm\n",
        "Symbol,Meaning,Unit\nw,width,mm\n",
        "x,position,\nload,applied force,\n",
        "Legend:,,\nA,first supplier,\nB,second supplier,\n",
        "\nCode,Meaning\n" + "".join(f"{code},a supplier\n" for code in range(20)),
        "\nx = position, in m\n\nMeasured by Li, Oslo, May\n",
    ],
)
def test_legend_is_skipped(read_content, legend):
    assert_equals_reference(read_content(CSV + legend))


@pytest.mark.parametrize("line_end", ["\n", "\n\n"])
@pytest.mark.parametrize("last_row", ["C,3,failed", "C,failed,failed", "C,3,"])
def test_failed_last_run_is_not_a_legend(read_content, last_row, line_end):
    frame = read_content(line_end.join(["mix,x,y", "A,1,5", "B,2,6", "A,2,7", "B,1,8", last_row]))
    assert frame["mix"].tolist() == list("ABABC")
