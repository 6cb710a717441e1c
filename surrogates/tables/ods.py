"""The merged cells of an OpenDocument sheet, which Calamine does not expose."""

from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

type CellRange = tuple[tuple[int, int], tuple[int, int]]

_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_merged_ranges(path: Path, sheet_name: str) -> list[CellRange]:
    """Return the row and column indices of the first and the last cell of each merged range."""
    with ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned" not in content:
        return []
    try:
        sheets = ElementTree.fromstring(content).iter(f"{_NAMESPACE}table")
    except ElementTree.ParseError as error:
        raise ValueError(f"the workbook is corrupt ({error}). Save it again.") from error
    ranges, top = [], 0
    for sheet in (sheet for sheet in sheets if sheet.get(f"{_NAMESPACE}name") == sheet_name):
        for row in sheet.iter(f"{_NAMESPACE}table-row"):
            left = 0
            for cell in row:
                height, width = _get_count(cell, "rows-spanned"), _get_count(cell, "columns-spanned")
                if height * width > 1:
                    ranges.append(((top, left), (top + height - 1, left + width - 1)))
                left += _get_count(cell, "columns-repeated")
            top += _get_count(row, "rows-repeated")
    return ranges


def _get_count(element: ElementTree.Element, attribute: str) -> int:
    return int(element.get(f"{_NAMESPACE}number-{attribute}", 1))
