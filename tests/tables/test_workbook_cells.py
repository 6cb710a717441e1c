import zipfile

import numpy as np
import openpyxl
import pytest
from xlsxwriter import Workbook

from surrogates.tables import read_table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize(
    ("number_format", "expected"), [("0.0_%", 12.5), ("0.0*%", 12.5), (r"0.0\%", 12.5), ("0.0%_)", 1250)]
)
def test_only_a_scaling_percent_sign_scales(path, number_format, expected):
    with Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "Ash (%)")
        sheet.write("A2", 12.5, workbook.add_format({"num_format": number_format}))
    assert read_table(path)["Ash (%)"].tolist() == [expected]


def write_with_xlsxwriter(path, rows):
    with Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)


def write_with_openpyxl(path, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)


@pytest.mark.parametrize("write_rows", [write_with_xlsxwriter, write_with_openpyxl])
def test_uncomputed_formula_raises_only_in_data(path, write_rows):
    rows = [["x", "load", "y"], [1, 5, 0], [2, 3, 6]]
    for last_row, column in ([3, 4, "=A4*B4"], 3), (["=A3+1", "=B3", "=A4*B4"], 1):
        write_rows(path, [*rows, last_row])
        with pytest.raises(ValueError, match=f"formula in row 4, column {column} was never computed"):
            read_table(path)
        assert len(read_table(path, skip_rows=[4])) == 2
    write_rows(path, [*rows, ["Total", "=SUM(B2:B3)", "=SUM(C2:C3)"]])
    assert read_table(path).to_numpy().tolist() == rows[1:]


@pytest.mark.parametrize(("results", "was_calculated"), [([0, 2], False), ([0, 0], True)])
def test_computed_zero_is_data(path, results, was_calculated):
    with Workbook(path) as workbook:
        workbook.calc_on_load = not was_calculated
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", ["x", "y"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, result)
            sheet.write_formula(row, 1, f"=A{row + 1}", None, result)
    assert read_table(path)["y"].tolist() == results


def test_merged_value_fills_its_range(path):
    with Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("A1:D1", "Tests of May")
        sheet.write_row("A2", ["mix", "ash (%)", "top", "bottom"])
        sheet.merge_range("A3:A5", "A")
        sheet.merge_range("B3:B4", 0.2, workbook.add_format({"num_format": "0%"}))
        sheet.write_row("C3", [1, 2])
        sheet.merge_range("C4:D4", 3)
        sheet.write_row("C5", [4, 5])
    expected = {"mix": ["A"] * 3, "ash (%)": [20, 20, np.nan], "top": [1, 3, 4], "bottom": [2, 3, 5]}
    np.testing.assert_equal(read_table(path).to_dict("list"), expected)


def test_merged_value_fills_its_range_in_opendocument(path):
    def format_number(value, attributes=""):
        return f'<table:table-cell office:value-type="float" office:value="{value}" {attributes}/>'

    rows = [
        format_number(7, 'table:number-columns-repeated="2"')
        + format_number(5, 'table:number-rows-spanned="2"'),
        format_number(2) + format_number(3) + "<table:covered-table-cell/>",
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    content = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    content += "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<table:table {namespaces} table:name="Data">{content}</table:table>'
        )
    assert read_table(path).to_numpy().tolist() == [[7, 7, 5], [2, 3, 5]]
