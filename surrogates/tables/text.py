"""Reading of a delimited text file as a grid."""

import csv
import io
import re
from _csv import Reader
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4 import UnicodeDammit

from .._utils.errors import Argument, InputError, Message
from .extent import TableExtent
from .grid import ROW_TYPE, Grid
from .leading_lines import LeadingLines
from .limits import check_size
from .masks import convert_to_mask
from .number_formats import is_number

_MOJIBAKE_PATTERN = re.compile("[À-ÿ]{5}")  # a word in a non-Latin script, decoded as Windows-1252
_SENTINEL_ROW = "end"
_UNCLOSED_QUOTE_PROBLEM = "opens a quote that is not closed. Close it or remove it."


@dataclass(frozen=True)
class _SplittingSettings:
    """The tuning constants of separator detection and splitting.

    Attributes
    ----------
    separators : str
        The candidates. A tie selects the earlier one, because the later ones also occur inside cells.
    sample_row_count : int
        The rows of the table on which the candidates are scored.
    sample_character_count : int
        The length of the prefix of the file in which the table is located.
    batch_row_count : int
        The rows that are converted from Python lists to Arrow at a time.
    """

    separators: str = "\t;|, "
    sample_row_count: int = 200
    sample_character_count: int = 1_000_000
    batch_row_count: int = 500


_SETTINGS = _SplittingSettings()


def read_text(
    content: bytes,
    encoding: str | None,
    separator: str | None,
    header: int | Literal["auto"] | None,
    notes: list[str],
) -> Grid:
    """Decode and split `content`. An `encoding` or `separator` of None is detected."""
    text = _decode_text(content, encoding, notes)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    check_size(rows=text.count("\n"))
    if declaration := re.match(r'"?sep=(.)"?\n', text):
        separator = separator or declaration[1]
        text = text[declaration.end() - 1 :]
    prefix_end = text.find("\n", _SETTINGS.sample_character_count) + 1 or len(text)
    header_row = header - 1 if isinstance(header, int) else None
    prefix = LeadingLines(text[:prefix_end].split("\n"), header_row)
    extents = {
        candidate: TableExtent(_iterate_sample_rows(prefix.lines, candidate, header_row or 0))
        for candidate in separator or _SETTINGS.separators
    }
    separator = max(extents, key=lambda candidate: _score_separator(extents[candidate], extents.values()))
    prefix.resolve_header(extents[separator], separator, header is not None, notes)
    return Grid(_split_rows("\n".join(prefix.lines) + text[prefix_end:], separator), separator=separator)


def _decode_text(content: bytes, encoding: str | None, notes: list[str]) -> str:
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                t"{error}. Pass another {Argument('encoding')}, or save the file as CSV UTF-8."
            ) from error
    # A byte-order mark takes precedence, followed by these encodings in order. Others cannot be identified.
    result = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])
    text, is_cp1252 = result.unicode_markup or "", result.original_encoding == "cp1252"
    is_misdecoded = is_cp1252 and (result.detector.sniffed_encoding or _MOJIBAKE_PATTERN.search(text))
    if is_misdecoded or result.original_encoding == "latin-1" or "\0" in text:
        raise InputError(
            t"it does not look like text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252. "
            t"Save it as CSV UTF-8, or specify its encoding, as in {Argument('encoding', 'cp1251')} or "
            t"{Argument('encoding', 'utf-16-le')}."
        )
    if is_cp1252:
        notes.append(Message(t"Read as Windows-1252. If characters are wrong, pass {Argument('encoding')}."))
    return text


def _iterate_records(text: str, separator: str) -> Reader:
    lines = (
        line.strip(" \t\n").replace("\t", " ") + "\n" if separator == " " else line
        for line in io.StringIO(text)
    )
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _iterate_sample_rows(lines: list[str], separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line index and the cells of each non-empty row of `lines`, from the index `start`."""
    records = _iterate_records("\n".join(lines[start:]), separator)
    row = start
    with suppress(csv.Error):  # `_split_quoted_rows` reports it.
        for cells in records:
            if any(cells):
                yield row, cells
            row = start + records.line_num


def _score_separator(extent: TableExtent, alternatives: Iterable[TableExtent]) -> tuple[float, ...]:
    """Rank a separator by a header as long as the rows, equal row lengths, and numeric digits per row."""
    rows = [
        cells for row, cells in extent.cells_by_row.items() if extent.data_start <= row < extent.data_stop
    ]
    rows = rows[: _SETTINGS.sample_row_count]
    row_length = mode(map(len, reversed(rows))) if rows else 0
    if row_length < 2 or any(map(extent.is_outweighed_by, alternatives)):
        return (False,)
    numeric_texts = ["".join(filter(is_number, row)) for row in rows if len(row) == row_length]
    has_header = "" in numeric_texts or any(
        len(extent.cells_by_row[row]) == row_length for row in extent.name_rows
    )
    digit_count = len(re.findall(r"\d", "".join(numeric_texts)))
    return True, has_header, len(numeric_texts) == len(rows), digit_count / len(rows)


def _split_rows(text: str, separator: str) -> pa.Array:
    """Split `text` into rows of cells."""
    # The csv module parses the lines up to the last quote. Arrow, which is much faster, splits the remainder.
    quoted_end = (text.find("\n", text.rfind('"')) + 1 or len(text)) if '"' in text else 0
    lines = pc.split_pattern(pa.array([text[quoted_end:]], pa.large_string()), "\n").flatten()
    if separator == " ":
        unquoted_rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        unquoted_rows = pc.split_pattern(lines, separator)
    if not quoted_end:
        return unquoted_rows
    return pa.concat_arrays([_split_quoted_rows(text[:quoted_end], separator), unquoted_rows])


def _split_quoted_rows(text: str, separator: str) -> pa.Array:
    # An unclosed quote makes the sentinel row part of a cell.
    records = _iterate_records(text.removesuffix("\n") + f"\n{_SENTINEL_ROW}\n", separator)
    batches = [pa.array([], ROW_TYPE)]
    try:
        while batch := list(islice(records, _SETTINGS.batch_row_count)):
            batches.append(pa.array(batch, ROW_TYPE))
    except csv.Error as error:
        raise ValueError(
            f"a cell after row {sum(map(len, batches))} is too long, or {_UNCLOSED_QUOTE_PROBLEM}"
        ) from error
    rows = pa.concat_arrays(batches)
    _check_multiline_cells(rows, separator)
    if rows[-1].as_py() != [_SENTINEL_ROW]:
        raise ValueError(f"row {len(rows)} {_UNCLOSED_QUOTE_PROBLEM}")
    return rows[:-1]


def _check_multiline_cells(rows: pa.Array, separator: str) -> None:
    """Raise if two unrelated quotes, such as ditto marks, merged the data rows between them into one cell."""
    cells, row_indices = rows.flatten(), pc.list_parent_indices(rows).to_numpy()
    for cell_index in np.flatnonzero(convert_to_mask(pc.match_substring(cells, "\n"))):
        fields, row = cells[cell_index].as_py().split(separator), row_indices[cell_index]
        if len(fields) >= len(rows[row]) and sum(map(is_number, fields)) * 2 >= len(fields) - 2 > 0:
            raise ValueError(f"row {row + 1} {_UNCLOSED_QUOTE_PROBLEM}")
