"""Columns of numbers."""

import re

import numpy as np

from ftrl.errors import FtrlError
from ftrl.features.kinds import ID_VIEWS, number_kinds
from ftrl.features.roles.base import Measure, Options, Role, Views
from ftrl.features.roles.sample import TOO_FEW, Sample
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import AS_MIXED, AS_NUMBER, Notation
from ftrl.io.cells.durations import LOOKS_LIKE_A_DURATION
from ftrl.io.cells.numbers import GROUPED
from ftrl.io.cells.tokens import is_whole, whole_of

_MOSTLY, _RARELY = 0.8, 0.05
AMOUNT = re.compile(r"[-−]?([$€£¥₹₩₽]) ?-?\d[\d.,]*|[-−]?\d[\d.,]*[ \xa0]?([$€£¥₹₩₽%])")
_NEGATIVE = re.compile(r"\((\D{0,2}\d[\d.,]*\D{0,2})\)|−(\d[\d.,]*)|(\D{0,2}\d[\d.,]*)-")
_NO_NUMBER = re.compile(
    r"-\d[\d.,]*|-|--|\.|None|none|na|[-+]?[1-9]\d*[eE]\d\d?|[-+]?inf(inity)?", re.I
)
_OTHER_NUMBER = re.compile(f"true|false|{LOOKS_LIKE_A_DURATION.pattern}")
_LONG = re.compile(r"-?[1-9]\d{15,}(\.0*)?|-?\d(\.\d+)?[eE]\+?15")  # too long for most amounts
_GROUPED = re.compile(r"[-+]?[$€£¥₹₩₽]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+")
_CODE = re.compile(r"0\d+")
_MISREAD = re.compile(r"[^:-~]*\d[.,]\d[^:-~]*")  # a number in another notation is never a stray


def _are_codes(column: Sample) -> bool:
    """Whether a column has leading zeros, or mostly more digits than an amount has."""
    return column.share(_CODE) > 0 or column.share(_LONG) >= 0.5


def _has_thousands(column: Sample) -> bool:
    """Whether text in a table has commas between thousands. Delimited text shows its own."""
    may_have = not column.source.is_delimited and len(column.present) >= TOO_FEW
    return may_have and column.share(_GROUPED) > 0


def refuse_decimal_commas(column: Sample) -> None:
    """As categories, amounts such as 12,5 would teach next to nothing."""
    if column.share(_DECIMAL_COMMA) >= _MOSTLY and column.distinct > 2 * TOO_FEW:
        raise FtrlError(
            f"{column.source.name}, column {column.name!r} holds text such as "
            f"{column.words[0][:40]!r}. If those are amounts, convert them to numbers. If not, "
            "give --categorical or --list"
        )


def _reads_as_numbers(column: Sample) -> bool:
    """Whether nearly every value is a number, an amount in one currency, a flag or a duration."""
    if column.only_numbers:
        return True
    symbols, strays, numbers = set(), 0.0, int(column.numeric.sum())
    most, is_grouped = _RARELY * int(column.present.sum()), _has_thousands(column)
    for written, count in column.counts.items():
        word = _NEGATIVE.sub(r"-\1\2\3", written) if _NEGATIVE.fullmatch(written) else written
        if found := AMOUNT.fullmatch(word):
            symbols.add(found[1] or found[2])
        is_long = _LONG.fullmatch(word) or (is_grouped and _GROUPED.fullmatch(word))
        if found or is_long or _OTHER_NUMBER.fullmatch(written):
            numbers += 1
        elif not _NO_NUMBER.fullmatch(word):
            strays += count
            if strays > most or _MISREAD.fullmatch(word):
                return False
    return numbers > 0 and len(symbols) <= 1 and not _are_codes(column)


def _are_long_ids(column: Sample) -> bool:
    """Whether a column's numbers recur, and have more digits than 32 bits of float can hold."""
    tokens = column.tokens[column.numeric]
    if not len(tokens) or not is_whole(tokens).all() or whole_of(tokens).max() <= 2**24:
        return False
    distinct = whole_of(np.unique(tokens))
    last_two = distinct // 10 ** np.maximum(np.log10(np.abs(distinct) + 1).astype(int) - 5, 0) % 100
    is_round = (last_two == 0).mean() >= 0.5  # as prices are
    return bool(len(distinct) <= 0.9 * len(tokens) and not is_round)


class _Numbers(Measure):
    def notation(self, column: Sample, usual: Notation) -> Notation:
        if column.only_numbers or not _has_thousands(column):
            return usual
        return usual._replace(numbers=GROUPED)


class Numeric(_Numbers):
    """Amounts, in any unit."""

    name, mode, views = "numeric", AS_NUMBER, ("exact4", "bin1")

    def claims(self, column: Sample) -> bool:
        in_doubt = len(column.present) < TOO_FEW and column.source.may_turn_to_text(column.name)
        return _reads_as_numbers(column) and not (in_doubt or column.is_spread)

    def options(self, column: Sample, chosen: bool) -> Options:
        return {"lenient": not chosen, "ids": _are_long_ids(column)}

    def kinds(self, source: TableSource, names: list[str]) -> dict[str, str]:
        return number_kinds(source, names)

    def shown(self, views: Views) -> str:
        return "numeric ids" if views in ID_VIEWS else self.name


class Mixed(_Numbers):
    """Numbers, and other values as categories. It also takes a column that shows nothing yet."""

    name, mode, views = "mixed", AS_MIXED, Numeric.views

    def claims(self, column: Sample) -> bool:
        if not column.present.any() or _reads_as_numbers(column):
            return True
        numbers = column.tokens[column.numeric]
        few_words = len(column.words) <= 2 and len(np.unique(numbers)) > 20
        mostly = len(numbers) >= _MOSTLY * int(column.present.sum())
        return (few_words or mostly) and not _are_codes(column)

    def remark(self, column: Sample) -> str | None:
        if not column.words or column.is_spread or _reads_as_numbers(column):
            return None
        row, origin = int((column.present & ~column.numeric).argmax()), column.table.origin
        return (
            f"{column.name!r} is mostly numbers, so other values are read as categories, such as "
            f"{column.spelling(row)[:40]!r} in {origin.unit} {origin.numbers[row]}. "
            "--numeric makes them errors."
        )


def holds_amounts(column: Sample) -> bool:
    """Whether a column has mostly numbers, or nothing yet. Flags and times do not count."""
    return Mixed().claims(column) and column.share(_OTHER_NUMBER) < 0.5


class Linear(Role):
    """A number that is used as it is, like a column of a matrix."""

    name, mode, views = "linear", AS_NUMBER, ("linear",)
