import copy
import datetime
import pickle
import random
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from xlsxwriter import Workbook

from surrogates._utils.errors import Argument, InputError
from surrogates.tables import fast_path, limits, read_table

REFERENCE_FRAME = pd.DataFrame(
    {"cement": [540.5, 1332.25, 198.0], "age": [28, 1270, 7], "strength": [79.9, -0.125, 44.3]}
)
HEADER = "cement,age,strength\n"
BODY = "540.5,28,79.9\n1332.25,1270,-0.125\n198.0,7,44.3\n"
CSV = HEADER + BODY
DECIMAL_COMMA_CSV = CSV.replace(",", ";").replace(".", ",")
SHEET_ROWS = [list(REFERENCE_FRAME), *REFERENCE_FRAME.to_numpy().tolist()]


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read_content


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(**rows_by_sheet):
        with Workbook(tmp_path / "book.xlsx") as workbook:
            for name, rows in rows_by_sheet.items():
                sheet = workbook.add_worksheet(name)
                for index, row in enumerate(rows):
                    sheet.write_row(index + 1, 1, row)
        return tmp_path / "book.xlsx"

    return write_workbook


def assert_equals_reference(frame):
    pd.testing.assert_frame_equal(frame, REFERENCE_FRAME, check_exact=True)


FORMAT_VARIANTS = {
    "reference": CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r").rstrip(),
    "tabs": CSV.replace(",", "\t"),
    "vertical bars": CSV.replace(",", " | "),
    "aligned": "  " + CSV.replace(",", " \t  "),
    "savetxt": "# Tests\n# " + CSV.replace(",", " "),
    "decimal commas": DECIMAL_COMMA_CSV,
    "decimal commas and spaces": DECIMAL_COMMA_CSV.replace(";", " "),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CSV),
    "thousands commas": CSV.replace("1332.25,1270", '"1,332.25","1,270"'),
    "thousands points": DECIMAL_COMMA_CSV.replace("1332,25;1270", "1.332,25;1.270"),
    "thousands spaces": DECIMAL_COMMA_CSV.replace("1332,25;1270", "1\u202f332,25;1 270"),
    "thousands apostrophes": CSV.replace("1332", "1’332"),
    "typographic": CSV.replace("-", "−").replace("28", "２８"),
    "all quoted": re.sub(r"[^,\n]+", r' "\g<0>"', CSV),
    "extra whitespace": CSV.replace(",", " ,\u00a0"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "sep line": "sep=;\n" + DECIMAL_COMMA_CSV,
    "empty rows": "\n" + CSV.replace("\n", "\n,,\n \n"),
    "empty columns": re.sub(r"(?m)^(\w.*?),(.*)$", r",\1,,\2,", CSV),
    "trailing separator in data": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator in header": HEADER.replace("\n", ",\n") + BODY,
    "title": "Tests of May, by lab 3\nYear,2024\n\n" + CSV,
    "title above spaces": "Tests of the lab in May\n" + CSV.replace(",", " "),
    "group titles": "Inputs,,Output\n" + CSV,
    "repeated group titles": "Inputs,Inputs,Output\n" + CSV,
    "units": HEADER + "kg/m³,days,MPa\n" + BODY,
    "bracketed units": HEADER + "[bags],[-],\n" + BODY,
    "comment": CSV.replace("198.0", "# second, later batch\n198.0"),
    "subtotal": CSV.replace("198.0", "Subtotal,1298,80\n198.0"),
    "quote on an unterminated last line": CSV.replace("44.3\n", '"44.3"'),
    "total and footnote": CSV + "Total,1305,124\n\nSource: our lab\n",
}


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_format_variant_equals_reference(read_content, variant):
    assert_equals_reference(read_content(FORMAT_VARIANTS[variant]))


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        (
            "a;b\n1.234;2\n3;4",
            r"'1.234' \(row 2, column 'a'\)",
            {"decimal": ","},
            {"a": [1234, 3], "b": [2, 4]},
        ),
        ('a,b\n"1,234",2\n3,4', "decimals or thousands", {"decimal": ","}, {"a": [1.234, 3], "b": [2, 4]}),
        (
            "a;b\n1.5;2\n3,5;4",
            "row 2.*row 3.*decimal comma",
            {"decimal": "."},
            {"a": [1.5, "3,5"], "b": [2, 4]},
        ),
        ("a,b\n10%,2\n20,4", "row 3.*has none", {"percent": "number"}, {"a": [10, 20], "b": [2, 4]}),
        (
            "mix,7,28\nA,1,2\nB,3,4",
            "row 1.*header=1",
            {"header": 1},
            {"mix": ["A", "B"], "7": [1, 3], "28": [2, 4]},
        ),
        ("a;b\n1.250%;2,5", "row 2.*thousands", {"decimal": ","}, {"a": [12.5], "b": [2.5]}),
        ("0,1\n5,6\n7,8", "row 1.*header=1", {"header": 1}, {"0": [5, 7], "1": [6, 8]}),
        ("A,1\nB,2", "header=None", {"header": None}, {"x1": ["A", "B"], "x2": [1, 2]}),
        ("a,b\nfoo,bar\n1,2\n3,4", "rows 1 and 2", {"header": 2}, {"foo": [1, 3], "bar": [2, 4]}),
        ("a\n1,5\n2,5", "separator", {"separator": ";"}, {"a": [1.5, 2.5]}),
        ("a,b\n1,2\n3,4,5\n6,7", "row 3.*3 cells", {"skip_rows": [3]}, {"a": [1, 6], "b": [2, 7]}),
        ("a,b\n1,2\n3\n6,7", "row 3.*pad=True", {"pad": True}, {"a": [1, 3, 6], "b": [2, np.nan, 7]}),
        (
            "Цемент;Вода\n1;2".encode("cp1251"),
            "encoding=",
            {"encoding": "cp1251"},
            {"Цемент": [1], "Вода": [2]},
        ),
        ("a,b\n1,2".encode("utf-16-le"), "utf-16-le", {"encoding": "utf-16-le"}, {"a": [1], "b": [2]}),
    ],
)
def test_ambiguity_raises_until_option_resolves_it(read_content, content, message, options, expected):
    with pytest.raises(InputError, match=message) as error_info:
        read_content(content)
    argument_names = {part.name for part in error_info.value.message.parts if isinstance(part, Argument)}
    assert set(options) <= argument_names
    pd.testing.assert_frame_equal(read_content(content, **options), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows of data"),
        (DECIMAL_COMMA_CSV.replace(";", ","), "row 2.*5 cells"),
        ('a,b\n1,"x\n2,y\n', "row 2 opens a quote"),
        ('a,b,c\n1,2,x\n3,4,"\n5,6,"\n7,8,y', "row 3 opens a quote"),
        (b"PK\x03\x04 truncated", "corrupt"),
        (b"PAR1 truncated", "corrupt"),
    ],
)
def test_malformed_file_raises(read_content, content, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read_content(content)


@pytest.mark.parametrize(
    ("name", "value"),
    [("header", 0), ("separator", "tab"), ("decimal", ";"), ("percent", "%"), ("sheet", "A")],
)
def test_invalid_option_raises(read_content, name, value):
    with pytest.raises(InputError, match=name) as error_info:
        read_content(CSV, **{name: value})
    assert Argument(name) in error_info.value.message.parts


def test_file_without_header_keeps_first_row(read_content):
    names = dict(zip(["x1", "x2", "x3"], REFERENCE_FRAME, strict=True))
    assert_equals_reference(read_content(BODY).rename(columns=names))


def test_invalid_utf8_after_byte_order_mark_raises(read_content):
    with pytest.raises(ValueError, match="encoding="):
        read_content("Größe,y\n1,2\n".encode("utf-8-sig") + b"#\xb5\n")


def test_windows_1252_is_detected(read_content):
    frame = read_content("Température °C;Dosage kg/m³\n1,5;2\n".encode("cp1252"))
    assert frame.to_dict("list") == {"Température °C": [1.5], "Dosage kg/m³": [2]}


@pytest.mark.parametrize("name", ["ΔT", "µ", "Größe", "温度"])
def test_utf8_is_detected(read_content, name):
    body = "".join(f"{row}.5,{row}\n" for row in range(40))
    assert list(read_content(f"{name},b\n{body}")) == [name, "b"]
    assert read_content(f"a,b\n−1.5,2\n{body}")["a"][0] == -1.5


@pytest.mark.parametrize("marker", ["", "-", "n/a", " NA ", "#N/A"])
def test_default_missing_value_marker_is_nan(read_content, marker):
    np.testing.assert_array_equal(
        read_content(CSV.replace("540.5", marker))["cement"], [np.nan, 1332.25, 198]
    )


def test_custom_missing_value_markers_replace_defaults(read_content):
    frame = read_content("kind,a\nNA,-999\nRA,2", blanks=["-999"])
    pd.testing.assert_frame_equal(frame, pd.DataFrame({"kind": ["NA", "RA"], "a": [np.nan, 2]}))


@pytest.mark.parametrize("levels", ["-+-+", "--++", "-+0000", "−+−+"])
def test_minus_is_level_of_coded_factor(read_content, levels):
    frame = read_content(
        "A,B,y\n" + "".join(f"{level},{level},{row}.5\n" for row, level in enumerate(levels))
    )
    assert list(frame["A"]) == list(frame["B"]) == list(levels)


def test_minus_is_missing_in_numeric_column_beside_coded_factor(read_content):
    frame = read_content("A,x,y\n-,1,2\n+,-,3\n-,4,5\n+,6,7\n")
    assert frame.isna().sum().tolist() == [0, 1, 0]


def test_unit_is_stripped_only_if_column_name_contains_it(read_content):
    assert read_content("a,Slump (mm)\n1,120 mm\n2,90mm\n3,8 cm")["Slump (mm)"].tolist() == [120, 90, "8 cm"]


def test_labels_that_resemble_comments_or_totals_are_kept(read_content):
    assert read_content("# of tests,y\n1,2").to_dict("list") == {"# of tests": [1], "y": [2]}
    assert read_content("case,y\nbase,2\nmin,1\nmax,3")["y"].tolist() == [2, 1, 3]


def test_percent_scale_depends_on_column_name(read_content):
    frame = read_content("a,ash (%)\n1.162%,10%\n0,5 %")
    assert frame.to_dict("list") == {"a": [0.01162, 0], "ash (%)": [10, 5]}


@pytest.mark.parametrize("string", ["broken", "#DIV/0!", "10²", "0x10"])
@pytest.mark.parametrize("row", range(3))
def test_string_in_numeric_column_is_preserved(read_content, string, row):
    expected = REFERENCE_FRAME["cement"].tolist()
    frame = read_content(CSV.replace(str(expected[row]), string))
    expected[row] = string
    assert frame["cement"].tolist() == expected


def test_quoted_text_booleans_and_long_integers_are_exact(read_content):
    frame = read_content('id,lab,ok\n9007199254740993,"Li, ""J.""\nOslo",TRUE\n2,6" cube,false\n')
    expected = {"id": [2**53 + 1, 2], "lab": ['Li, "J."\nOslo', '6" cube'], "ok": [True, False]}
    assert frame.to_dict("list") == expected


def test_zero_padded_codes_are_strings(read_content):
    frame = read_content("id,y\n007,1\n012,2\n120,3")
    assert frame.to_dict("list") == {"id": ["007", "012", "120"], "y": [1, 2, 3]}


def test_column_names_are_made_unique(read_content):
    assert list(read_content("Fresh,,Hard,\na,t,b,t\n1,2,3,4")) == ["a", "t (Fresh)", "b", "t (Hard)"]
    assert list(read_content(",a,a,a (2)\n1,2,3,4")) == ["x1", "a", "a (3)", "a (2)"]


@pytest.mark.parametrize("header", ["400,410,420,430", "7,28,56,90", "900,450,300,200"])
def test_numeric_header_is_reported_as_ambiguous(read_content, header, rng):
    body = "\n".join(",".join(map(str, row)) for row in rng.random((9, 4)).round(3))
    with pytest.raises(ValueError, match="header=1"):
        read_content(f"{header}\n{body}")
    assert list(read_content(f"{header}\n{body}", header=1)) == header.split(",")
    assert len(read_content(body)) == 9


def test_totals_inside_table_are_skipped(read_content):
    rows = ["A,1,10", "A,2,30", "A Total,3,40", "Mean,1.5,20", "B,4,5", "B,6,5", "Total,10,10", "C,1,1"]
    frame = read_content("\n".join(["mix,x,y", *rows]), numbered=True)
    assert frame["x"].to_dict() == {2: 1, 3: 2, 6: 4, 7: 6, 9: 1}
    assert len(frame.attrs["notes"]) == 3
    assert read_content("x,y\n1,10\n2,30\nTotal,40\n4,5")["x"].tolist() == [1, 2, 4]


def test_row_labeled_total_is_kept_if_not_a_sum(read_content):
    frame = read_content("replacement,x,y\nnone,1,10\npartial,2,30\ntotal,3,35\nnone,4,5")
    assert len(frame) == 4
    assert "skip_rows=[4]" in frame.attrs["notes"][0]


def test_notes_list_skipped_rows(read_content):
    notes = read_content("Tests\n" + CSV + "Total,1,2").attrs["notes"]
    assert [note[:13] for note in notes] == ["Skipped row 1", "Skipped row 6"]


def test_notes_with_arguments_survive_copying_and_serialization(read_content, tmp_path):
    frame = read_content("Größe,y\n1,2\n".encode("cp1252"))
    [note] = frame.attrs["notes"]
    assert Argument("encoding") in note.parts
    for duplicate in frame.copy(), frame[["y"]], copy.deepcopy(frame), pickle.loads(pickle.dumps(frame)):
        assert duplicate.attrs["notes"][0].parts == note.parts
    frame.to_parquet(tmp_path / "table.parquet")
    assert pd.read_parquet(tmp_path / "table.parquet").attrs["notes"] == [note]


def test_workbook_skips_cover_sheet_and_title(write_workbook):
    path = write_workbook(About=[["By", "us"]], Data=[["Tests"], [], *SHEET_ROWS], Empty=[])
    assert_equals_reference(read_table(path))


def test_workbook_numbers_are_unaffected_by_decimal_mark(write_workbook):
    frame = read_table(write_workbook(Data=[["a", "b"], [1.234, 1], ["2,5", 2]]))
    assert frame["a"].tolist() == [1.234, 2.5]


def test_workbook_with_two_tables_requires_sheet(write_workbook):
    path = write_workbook(May=SHEET_ROWS[:3], June=SHEET_ROWS)
    for sheet in None, "July":
        with pytest.raises(ValueError, match="'May', 'June'"):
            read_table(path, sheet=sheet)
    assert_equals_reference(read_table(path, sheet="June"))
    assert_equals_reference(read_table(path, sheet=1))


@pytest.mark.parametrize("percent", [None, "fraction", "number"])
def test_workbook_percentages_equal_csv_export(read_content, tmp_path, percent):
    with Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        formats = [workbook.add_format({"num_format": pattern}) for pattern in ("0.0%", "0%", '0.0"%"')]
        sheet.write_row("B3", ["ash (%)", "slag", "carbon (%)"])
        for row, values in enumerate([[0.07, 0.29, 0.5], [0.011, 1.5, 0.2]], 3):
            for column, value in enumerate(values):
                sheet.write(row, column + 1, value, formats[column])
    expected = read_content("ash (%),slag,carbon (%)\n7.0%,29%,0.5\n1.1%,150%,0.2", percent=percent)
    frame = read_table(tmp_path / "book.xlsx", percent=percent)
    assert frame.to_dict("list") == expected.to_dict("list")
    assert frame["ash (%)"][0] == (0.07 if percent == "fraction" else 7)


def test_workbook_with_value_in_last_cell_exceeds_limit(tmp_path):
    with Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(ValueError, match="Clear any cells far from the table"):
        read_table(tmp_path / "book.xlsx")


def test_opendocument_equals_reference(tmp_path):
    def format_cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = "".join(
        f"<table:table-row>{''.join(map(format_cell, row))}</table:table-row>" for row in SHEET_ROWS
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
    assert_equals_reference(read_table(tmp_path / "book.ods"))


def test_parquet_named_index_becomes_column(tmp_path):
    REFERENCE_FRAME.set_index("cement").to_parquet(tmp_path / "table.parquet")
    assert_equals_reference(read_table(tmp_path / "table.parquet"))


def test_parquet_index_that_is_also_a_column_is_read_once(tmp_path):
    frame = REFERENCE_FRAME.set_index("cement", drop=False)
    frame.to_parquet(tmp_path / "table.parquet")
    assert_equals_reference(read_table(tmp_path / "table.parquet"))
    frame.assign(cement=1).to_parquet(tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet")["cement (index)"].tolist() == frame.index.tolist()


def test_parquet_dates_and_times_have_temporal_dtypes(tmp_path):
    columns = {"day": [datetime.date(2024, 5, 1), None], "time": [datetime.time(1, 30, 0, 500), None]}
    pd.DataFrame(columns).to_parquet(tmp_path / "table.parquet")
    frame = read_table(tmp_path / "table.parquet")
    assert [dtype.kind for dtype in frame.dtypes] == ["M", "m"]
    assert frame.iloc[0].tolist() == [pd.Timestamp(2024, 5, 1), pd.Timedelta(minutes=90, microseconds=500)]
    assert frame.iloc[1].isna().all()


@pytest.mark.parametrize("unit", limits.MAX_COUNTS)
def test_table_above_size_limit_raises(read_content, monkeypatch, unit):
    monkeypatch.setitem(limits.MAX_COUNTS, unit, 2)
    with pytest.raises(ValueError, match=f"{unit}, and the limit is 2"):
        read_content(CSV)


@pytest.mark.parametrize(
    ("suffix", "uses_fast_path"),
    [
        ("", True),
        (" é ,n/a, 3\r\n\r\n-,2,4", True),
        ("Total,1,2", False),
        ("Subtotal,1,2\nB,1,2", False),
        ("A remark,,", False),
        (",,", False),
        ("B,broken,2", False),
        ("B,5%,2", False),
        ('"B",1,2', False),
        ("B,1,9007199254740993", False),
    ],
)
def test_fast_path_equals_general_reader(read_content, tmp_path, monkeypatch, suffix, uses_fast_path):
    content = '"mix","a","b"\n' + "A,0,1\n" * 300 + suffix
    expected = read_content(content)
    monkeypatch.setattr(fast_path, "MIN_BYTE_COUNT", 0)
    assert (fast_path.try_read_regular_csv(tmp_path / "table.csv", False) is not None) == uses_fast_path
    pd.testing.assert_frame_equal(read_content(content), expected, check_exact=True)


@pytest.mark.parametrize(("empty_line", "last_row_number"), [("", 302), ("\n", 303)])
def test_numbered_index_matches_file_rows(read_content, monkeypatch, empty_line, last_row_number):
    monkeypatch.setattr(fast_path, "MIN_BYTE_COUNT", 0)
    frame = read_content("a,b\n" + "0,1\n" * 300 + empty_line + "2,3\n", numbered=True)
    assert frame.index[[0, -1]].tolist() == [2, last_row_number]


@pytest.mark.parametrize(
    "original", [CSV, "Title\n" + DECIMAL_COMMA_CSV + "Total;1;2\n", BODY.replace(",", " ")]
)
def test_mutated_text_file_parses_or_raises_value_error(read_content, original):
    rng = random.Random(0)
    insertions = [*',;\n"%- \t\0#.e', "1e999", "9" * 30, "Total", "007", "\nMean,1,2\n", ""]
    for _ in range(60):
        text = original
        for _ in range(rng.choice([1, 3, 8])):
            index = rng.randrange(len(text) + 1)
            text = text[:index] + rng.choice(insertions) + text[index + rng.choice([0, 1, 6]) :]
        try:
            assert read_content(text).columns.is_unique
        except ValueError as error:
            assert re.match(r"Cannot read table.csv: .*\.$", str(error)), text
