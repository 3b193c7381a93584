"""How a delimited file is laid out, worked out from its head."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field

from ftrl.errors import FtrlError
from ftrl.io.base import HEAD_ROWS, require_few_columns, stated_notation
from ftrl.io.cells import dates
from ftrl.io.cells.converting import Notation
from ftrl.io.cells.faults import THOUSANDS_OR_DECIMALS, unclear_mark
from ftrl.io.cells.numbers import DECIMAL_COMMA, GROUPED, PLAIN, UNSURE
from ftrl.io.cells.text import Texts, padded
from ftrl.io.csv.splitting import SplitRows, split_rows
from ftrl.io.files.blocks import Block
from ftrl.io.files.input import InputFile
from ftrl.io.files.streams import TextStream
from ftrl.io.reading import Reading

SEPARATORS = ",;\t|\x01"  # the last is what Hive writes
_TITLE_ROWS = 30  # how far down a header may stand
_SYMBOLS = "$€£¥₹₩₽% \xa0"
_QUOTED = re.compile(r'"[^"]*"')
_WORD = re.compile(r'"[^"]*"|[^ ]+')
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_HAS_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:[. \xa0\u202f]\d{3})+),\d+(?:[eE].*)?")
_HAS_DECIMAL_POINT = re.compile(r"[-+]?(?:\d*|\d{1,3}(?:,\d{3})+)\.\d+(?:[eE].*)?")
_GROUP_MARKS = re.compile("[ \xa0\u202f']")
_MILLIONS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})+")


@dataclass
class CsvLayout:
    """The separator, the columns, and where the data starts."""

    separator: str
    names: list[str]  # one for each cell of a row; empty for a cell that has no name
    skip: int  # rows above the data
    notation: Notation = field(default_factory=Notation)
    notes: tuple[str, ...] = ()
    header: tuple[str, ...] = ()  # its cells as they were written, if there is one


def split_head(
    stream: TextStream, separator: str, width: int, rows: int
) -> tuple[Block, SplitRows]:
    """Split the first rows of a stream, on a copy."""
    block = Block(padded(stream.head), len(stream.head), stream.ended)
    most = min(rows, len(stream.head) // max(width - 1, 1) + _TITLE_ROWS)
    split, _ = split_rows(block, separator, width, 1, most)
    return block, split


def find_layout(file: InputFile, prefers_tabs: bool) -> CsvLayout:
    """Work out a file's layout. The columns that it should have mark its header."""
    stream, reading, usual = file.text, file.reading, file.usual
    names = {name.casefold() for name in file.known}
    while True:
        separator = reading.separator or _separator(stream.head, prefers_tabs, names)
        counts = split_head(stream, separator, 1, HEAD_ROWS)[1].counts
        if len(counts) > 1 or not stream.wait_for_more():
            break
    if not len(counts):
        raise FtrlError(f"{stream.name} has no rows, or no line ends. Check the file")
    width = int(counts[: _TITLE_ROWS + 1].max())
    require_few_columns(stream.name, width)
    shown = max(min(200, 10_000 // width), min(_TITLE_ROWS + 2, 40_000 // width + 5))
    block, split = split_head(stream, separator, width, shown)
    flat = list(map(str.strip, Texts(block.text, split.spans.ravel()).strings()))
    rows = [flat[i * width : i * width + min(n, width)] for i, n in enumerate(split.counts)]
    layout = _header(stream.name, separator, rows, reading, names)
    if layout.skip:  # with no header this is a title, which no row repeats
        cells = split.spans[layout.skip - 1, : split.counts[layout.skip - 1]]
        layout.header = tuple(Texts(block.text, cells).strings())
    has_no_commas = separator == "," and b'"' not in stream.head  # then a point is a decimal point
    data = [] if reading.decimal or has_no_commas else rows[layout.skip :]
    style = _number_style(stream.name, separator, data, usual.numbers)
    layout.notation = stated_notation(
        reading, Notation(style, _date_order(stream.head) or usual.dates)
    )
    return layout


def _separator(head: bytes, prefers_tabs: bool, known: set[str]) -> str:
    text = head[: 1 << 18].decode(errors="replace")
    if declared := re.match(r"sep=(.)\r?\n", text):  # Excel's hint
        return declared[1]
    lines = [line for line in text.splitlines()[:200] if line.strip()]
    named = (
        i
        for i, line in enumerate(lines[:_TITLE_ROWS])
        if known & {cell.strip(" \"'").casefold() for cell in re.split(f"[{SEPARATORS}]", line)}
    )
    top = None if _by_position(known) else next(named, None)
    if top is None and _has_spaces_between_cells(lines, known):
        return " "
    # The sniffer is misled by quotes, and needs only the characters outside them.
    sample = "\n".join(lines[top:]) if prefers_tabs else _QUOTED.sub("", "\n".join(lines[top:]))
    lines = re.sub("['\"]", "", sample).splitlines()[:50]
    present = "".join(s for s in SEPARATORS if s in (lines[0] if top is not None else sample))
    if prefers_tabs and "\t" in present:
        return "\t"
    if len(present) < 2:
        return present or ","
    try:
        return csv.Sniffer().sniff("\n".join(lines), present).delimiter
    except csv.Error:  # one column, or ragged rows
        return max(present, key=sample.count)


def _has_spaces_between_cells(lines: list[str], known: set[str]) -> bool:
    """Tell a table with spaces between its cells from one column of phrases."""
    others = [line for line in lines if re.search(f"[{SEPARATORS}]", _QUOTED.sub("", line))]
    if not lines or 2 * len(others) >= len(lines):
        return False
    rows = [[word.strip('"').casefold() for word in _WORD.findall(line)] for line in lines]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if not _by_position(known) and any(known.intersection(row) for row in rows[:_TITLE_ROWS]):
        return True
    full = [row for row in rows[1:] or rows if len(row) == width]
    has_numbers = any(all(map(_NUMBER.fullmatch, cells)) for cells in zip(*full, strict=True))
    return width > 1 and has_numbers and 2 * len(full) > len(rows[1:])


def _by_position(known: set[str]) -> bool:
    return all(name.isdigit() or name == "last" for name in known)


def _header(
    name: str, separator: str, rows: list[list[str]], reading: Reading, known: set[str]
) -> CsvLayout:
    if separator == " " and len(rows) > 1 and rows[0][:1] == ["#"]:  # as NumPy marks a header
        rows = [rows[0][1:], *rows[1:]]
    usual = Counter(map(len, rows[1:] or rows)).most_common(1)[0][0]
    # A title has fewer cells than the table, or was padded with empty ones by a spreadsheet.
    full = [sum(map(bool, row)) > 1 or usual == 1 for row in rows[:_TITLE_ROWS]]
    top = next((i for i, is_full in enumerate(full) if is_full and len(rows[i]) >= usual - 1), 0)
    matches = [len(known & {cell.casefold() for cell in row}) for row in rows[:_TITLE_ROWS]]
    if reading.header is None and not reading.columns:
        if max(matches) and not _by_position(known):
            top, has_header = max(range(len(matches)), key=lambda i: (matches[i], full[i])), True
        else:
            has_header = _looks_like_header(rows[top], rows[top + 1 :])
    else:
        has_header = bool(reading.header)
        if reading.columns and reading.header is None:  # the file may spell these names out
            first = [cell.casefold() for cell in rows[top]]
            given = [column.casefold() for column in reading.columns]
            has_header = first == given
            is_theirs = len(set(first).intersection(given)) == len(first) > 1
            if is_theirs and not (has_header or "".join(first).isdigit()):  # some, or reordered
                return CsvLayout(separator, rows[top], top + 1)
    if not has_header:  # then a first row with few values is data too
        top = next(i for i, row in enumerate(rows) if len(row) >= usual or i == top)
    if reading.columns:
        return CsvLayout(separator, list(reading.columns), top + has_header)
    if not has_header:
        note = f"It has no header, so its columns are named 1 to {usual} (see --header, --columns)."
        return CsvLayout(separator, [str(i + 1) for i in range(usual)], top, notes=(note,))
    header, data = rows[top], rows[top + 1 :]
    layout = CsvLayout(separator, header, top + 1)
    if data and all(len(row) == len(header) + 1 for row in data):
        if not any(row[-1] for row in data):
            layout.names = [*header, ""]
        elif _numbers_the_rows([row[0] for row in data]):
            layout.names = ["", *header]
            layout.notes = ("Each row starts with an index that has no name; it is left out.",)
        else:
            raise FtrlError(
                f"{name}: the header names {len(header)} columns, but the rows have "
                f"{len(header) + 1} cells. Add the missing name to the header"
            )
    return layout


def _numbers_the_rows(cells: list[str]) -> bool:
    return len(cells) >= 20 and len(set(cells)) == len(cells) and all(map(str.isdigit, cells))


def _looks_like_header(first: list[str], rest: list[list[str]]) -> bool:
    """A header is unlike the rows below it: it has no numbers, and its cells do not recur."""
    if first == [str(i) for i in range(len(first))] and len(first) > 2:  # pandas's default names
        return True
    is_like_data = False
    for i, cell in enumerate(first):
        below = {row[i] for row in rest if i < len(row)} - {""}
        is_number = _NUMBER.fullmatch(cell)
        if cell and not is_number and below and all(map(_NUMBER.fullmatch, below)):
            return True
        is_like_data |= bool(is_number) or cell in below
    return not is_like_data


def _date_order(head: bytes) -> int:
    if not re.search(rb"[-/]\d\d?[-/]", head[: 1 << 16]):  # a much quicker search than the next
        return dates.UNKNOWN_ORDER
    slashed = re.findall(rb"(?<![\d/-])\d\d?[-/]\d\d?[-/]\d\d", head[: 1 << 16])
    return dates.order_shown_by([date.decode() for date in set(slashed)])


def _number_style(name: str, separator: str, rows: list[list[str]], usual: int) -> int:
    # Only columns that hold nothing but numbers (and short words for "missing") have a say.
    marked: set[str] = set()
    for column in zip(*(row for row in rows if len(row) >= len(rows[0])), strict=False):
        cells = {cell.strip(_SYMBOLS) for cell in set(column) if "," in cell or "." in cell}
        cells = {cell for cell in cells if any(map(str.isdigit, cell[:2]))}
        if all(_NUMBER.fullmatch(_GROUP_MARKS.sub("", cell)) for cell in cells):
            if any(
                _HAS_DECIMAL_POINT.fullmatch(c) and not THOUSANDS_OR_DECIMALS.fullmatch(c)
                for c in cells
            ):
                return GROUPED
            marked |= cells
    either = {cell for cell in marked if THOUSANDS_OR_DECIMALS.fullmatch(cell)}
    grouping = {found[1] for found in map(_MILLIONS.fullmatch, marked) if found}
    if "," in grouping:
        return GROUPED
    if any(map(_HAS_DECIMAL_COMMA.fullmatch, marked - either)):
        grouped = any("," in cell and "." in cell for cell in marked)
        unclear = sorted(
            cell for cell in either if "." in cell and separator == "," and not grouped
        )
        if not unclear:
            return DECIMAL_COMMA
    elif separator == "," or usual in (GROUPED, DECIMAL_COMMA):
        return GROUPED if separator == "," else usual
    else:  # semicolons are what a spreadsheet writes where a point marks thousands
        unclear = sorted(cell for cell in either if "," in cell or separator == ";")
        if not unclear:
            return UNSURE if separator == ";" else PLAIN
    raise FtrlError(f"{name}: {unclear_mark(unclear[0])}")
