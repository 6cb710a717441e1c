"""The lines above the data of a text file: comments, and a header that the separator alone does not split."""

import re

from .extent import TableExtent, is_unit_line

_COMMENT_MARK_PATTERN = re.compile(r"\s*([#%!]|//)(?![0-9]|N/A)")
# "# of tests" and a lone "#" are column names.
_REMOVABLE_MARK_PATTERN = re.compile(r"""^\s*([#%!/])\1* *(?=[^\W\d]|["'(\[])(?!of )""")
# A name with spaces ends at a comma, at a wider gap, or at a space that is not part of a bracketed unit.
_NAME_SEPARATOR_PATTERNS = (r",\s*", r"\s{2,}|\t", r"\s+(?![\s(\[])(?![^(\[]*[)\]])")


class LeadingLines:
    """The first `lines` of a text file, whose header is at the index `header_row` if that is not None.

    Attributes
    ----------
    lines : list of str
        The lines. A leading comment is empty, or has no comment mark if it may be the header. No line is
        removed, so that row numbers refer to the file.
    """

    def __init__(self, lines: list[str], header_row: int | None) -> None:
        self.lines, self._header_row = lines, header_row
        self._comments = _find_leading_comments(lines)
        word_rows = [row for row, comment in self._comments.items() if re.search(r"[^\W\d]", comment)]
        self._candidate_rows = word_rows[-1:] if header_row is None else [header_row]
        for row, comment in self._comments.items():
            lines[row] = remove_comment_mark(comment)
        if header_row is None and word_rows and is_unit_line(re.split(r"[\s,;]", lines[word_rows[-1]])):
            self._candidate_rows = word_rows[-2:]
        for row in self._comments.keys() - self._candidate_rows:
            lines[row] = ""

    def resolve_header(self, extent: TableExtent, separator: str, has_header: bool, notes: list[str]) -> None:
        """Align the header with the columns of `extent`, and clear the comments that are not the header."""
        name_rows = extent.name_rows if self._header_row is None else [self._header_row]
        name_rows = [row for row in name_rows if row in extent.cells_by_row and has_header]
        # A comment is the header only if no other line is.
        name_rows = [row for row in name_rows if row not in self._comments] or name_rows
        if not name_rows and has_header and not extent.number_count:
            name_rows = [row for row in self._candidate_rows if row in extent.cells_by_row]
        kept_rows = set()
        for row in name_rows:
            if len(self._comments) == 1 and _is_mark_in_name(self._comments.get(row, ""), separator):
                self.lines[row] = self._comments[row]
            cells = extent.cells_by_row[row]
            if names := _realign_names(self.lines[row], cells, separator, extent.width):
                self.lines[row] = separator.join('"' + name.replace('"', '""') + '"' for name in names)
            fits = len(cells) == extent.width or (len(cells) > extent.width > 1 and separator != " ")
            if names or fits or row == self._header_row:
                kept_rows.add(row)
        if skipped_rows := sorted(self._comments.keys() - kept_rows):
            span = f"s {skipped_rows[0] + 1} to" if len(skipped_rows) > 1 else ""
            notes.append(f"Skipped row{span} {skipped_rows[-1] + 1}: comments above the table.")
        for row in skipped_rows:
            self.lines[row] = ""


def remove_comment_mark(line: str) -> str:
    """Return `line` without a leading comment mark, if a name follows it."""
    return _REMOVABLE_MARK_PATTERN.sub("", line)


def _find_leading_comments(lines: list[str]) -> dict[int, str]:
    """Return the first non-empty `lines` by index, while they start with the same comment mark."""
    comments: dict[int, str] = {}
    marks = set()
    for row, line in enumerate(lines):
        if line.strip():
            match = _COMMENT_MARK_PATTERN.match(line)
            marks.add(match and match[1])
            if not match or len(marks) > 1:
                return comments
            comments[row] = line
    return {}  # The marks belong to the labels of the rows.


def _is_mark_in_name(line: str, separator: str) -> bool:
    """Return whether the mark that starts `line` is part of a name, as in `% ash,y` or `%Cr %Ni y`."""
    mark = line.lstrip()[:1]
    return bool(mark) and (separator + mark in line.lstrip() or (mark == "%" and separator != " "))


def _realign_names(line: str, cells: list[str], separator: str, width: int) -> list[str] | None:
    """Return the `width` names in `line`, if its `cells` include a label such as `Data:` or split a name."""
    if len(cells) <= width and not cells[0].endswith(","):
        return None
    if len(cells) == width + 1 and cells[-1].strip() and re.search(r"^[#%]$|[:=]$", cells[0].strip()):
        return cells[1:]
    candidates = (re.split(pattern, line.strip()) for pattern in _NAME_SEPARATOR_PATTERNS if separator == " ")
    return next((names for names in candidates if len(names) == width and '"' not in line), None)
