"""What each column is for, read from its values and never from its name."""

import re

import numpy as np

from ftrl.io.base import TableSource
from ftrl.io.batches import Table
from ftrl.io.cells.converting import AS_CATEGORY, AS_TEXT, Wanted
from ftrl.io.cells.dates import LOOKS_LIKE_A_DATE, UNKNOWN_ORDER, order_shown_by
from ftrl.io.cells.tokens import MISSING, is_number

# Roles whose columns yield features. A "mixed" column has numbers and other values too; "linear"
# is a number that is used as it is, like a column of a matrix.
FEATURE_ROLES = ("categorical", "numeric", "mixed", "linear", "date", "text")

_MOSTLY = 0.8
_TOO_FEW = 20  # rows, to tell a column of numbers from codes that happen to be all digits
AMOUNT = re.compile(r"[-−]?([$€£]) ?-?\d[\d.,]*|[-−]?\d[\d.,]*[ \xa0]?([$€£%])")
_NEGATIVE = re.compile(r"\((\D{0,2}\d[\d.,]*\D{0,2})\)|−(\d[\d.,]*)|(\D{0,2}\d[\d.,]*)-")
_NO_NUMBER = re.compile(
    r"-\d[\d.,]*|-|--|\.|None|none|na|[-+]?[1-9]\d*[eE]\d\d?|[-+]?inf(inity)?", re.I
)


def infer_roles(source: TableSource, names: list[str]) -> dict[str, str]:
    """Return the role of each named column, from the first rows of the source."""
    table = source.sample([Wanted(name, AS_CATEGORY) for name in names])
    good = ~table.origin.bad
    numbers, absent = is_number(table.cells), (table.cells == MISSING) | ~good[:, None]
    plain = (numbers | absent).all(axis=0) & ~absent.all(axis=0)
    roles = {name: "numeric" if plain[i] else _role(table, i, good) for i, name in enumerate(names)}
    for column, name in enumerate(names):
        if roles[name] == "mixed" and (strays := ~(numbers | absent)[:, column]).any():
            row = int(strays.argmax())
            source.notes += (
                f"{name!r} is mostly numbers, so other values are read as categories, such as "
                f"{table.spelling(row, column)[:40]!r} in {table.origin.unit} "
                f"{table.origin.numbers[row]}. --numeric makes them errors.",
            )
        elif roles[name] == "numeric" and len(good) < _TOO_FEW and source.may_turn_to_text(name):
            roles[name] = "mixed"
    return roles


def settle_date_order(source: TableSource, names: list[str]) -> None:
    """Let the first rows of these columns show whether day or month comes first."""
    if names and source.notation.dates == UNKNOWN_ORDER:
        table = source.sample([Wanted(name, AS_TEXT) for name in names])
        written = [cell.strip() for i in range(len(names)) for cell in table.texts(i).strings()]
        source.notation = source.notation._replace(dates=order_shown_by(written))


def _role(table: Table, column: int, good: np.ndarray) -> str:
    tokens = table.cells[:, column]
    present, numeric = good & (tokens != MISSING), good & is_number(tokens)
    if not present.any():
        return "mixed"  # nothing is known yet, and this role takes anything
    others = np.flatnonzero(present & ~numeric)
    _, firsts = np.unique(tokens[others], return_index=True)
    words = [table.spelling(row, column) for row in others[firsts[:50]]]
    words = [_NEGATIVE.sub(r"-\1\2\3", w) if _NEGATIVE.fullmatch(w) else w for w in words]
    if numeric.any() and all(map(_NO_NUMBER.fullmatch, words)):
        return "numeric"
    symbols = {found[1] or found[2] if found else "" for found in map(AMOUNT.fullmatch, words)}
    if len(symbols) == 1 and "" not in symbols:
        return "numeric"
    if any(word.isascii() and word.isdigit() for word in words):
        return "categorical"  # codes, with leading zeros or too many digits for an amount
    if numeric.sum() >= _MOSTLY * present.sum() or (len(words) <= 2 and _varied(tokens[numeric])):
        return "mixed"
    is_date = len(firsts) > 0 and not numeric.any() and all(map(LOOKS_LIKE_A_DATE.fullmatch, words))
    return "date" if is_date else "categorical"


def _varied(tokens: np.ndarray) -> bool:
    return len(np.unique(tokens)) > 20
