"""Whether a source fits a model's columns, and what the user should know if it fits loosely."""

from difflib import get_close_matches

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.errors import FtrlError
from ftrl.features.assembly import RowBuilder
from ftrl.features.extras import read_extras
from ftrl.features.schema import Schema
from ftrl.features.vocabulary import Vocabulary
from ftrl.io.base import SparseSource, TableSource
from ftrl.io.batches import UNGROUPED, Features, Group, Table
from ftrl.io.cells.converting import Wanted, name_tokens
from ftrl.io.cells.extras import NAME, ROW
from ftrl.io.cells.text import decode
from ftrl.io.cells.tokens import MISSING

_WATCHED_ROWS, _TOO_FEW_ROWS = 50_000, 20
_SOME, _FEW_VALUES = 0.1, 100  # a column with so few values should have few new ones
_ENOUGH_ROWS, _NEARLY_ALL = 1_000, 0.98
_ALIKE = 0.75  # the share of two names that is the same, if one is taken for a misspelling
MOST_KEYS_COMPARED = 64
_MOST_COMPARED = 256  # with more columns, or more letters in a key, comparing takes too long


def require_matrix_fit(source: TableSource | SparseSource, schema: Schema) -> None:
    """Refuse what cannot hold the columns of the matrix that a model learned from."""
    if schema.width is None:
        return
    if source.width not in (None, schema.width):
        raise FtrlError(f"the model learned from {schema.width} columns, but got {source.width}")
    if isinstance(source, TableSource) and source.columns and not source.may_lack_columns:
        names = schema.views or map(str, range(schema.width))
        if any(source.find(name) is None for name in names):
            raise FtrlError(
                f"the model learned from a matrix, so its columns are named 0 to "
                f"{schema.width - 1}, and those of {source.name} are not. Give a matrix, such as "
                "table.to_numpy(), or train on the table"
            )


def require_sparse_fit(source: SparseSource, schema: Schema) -> None:
    """Refuse a matrix, VW or LIBSVM text that cannot hold the model's columns."""
    roles = {schema.roles[name] for name in schema.views}
    is_matrix = not source.is_text_file
    if roles - ({"linear"} if is_matrix else {"linear", "categorical", "list", "spaced list"}) or (
        is_matrix and not all(map(str.isdigit, schema.views))
    ):
        names = ", ".join(map(repr, list(schema.views)[:10]))
        raise FtrlError(
            f"the model matches columns by name ({names}), and {source.name} is not such a "
            "table. Give a data frame, dicts, CSV or Parquet"
        )


def _numbered(columns: list[str]) -> list[str]:
    return [str(place + 1) for place in range(len(columns))]


def require_same_places(source: TableSource, schema: Schema) -> None:
    """Without a header, only a label that came last may be left out: any other would shift."""
    known, found = list(schema.roles), source.columns
    usual = len(known), len(known) - (known[-1:] == schema.named("label"))
    headless = source.is_delimited and found == _numbered(found) and known == _numbered(known)
    if headless and len(found) not in usual:
        raise FtrlError(
            f"{source.name} has {len(found)} columns and no header, but the model learned "
            f"from {len(known)}. Give the same columns, or name them with --columns"
        )


def ignored_columns(source: TableSource, schema: Schema, wanted: list[Wanted]) -> list[str]:
    """Return a note on the columns that a model will not learn from, if there are any."""
    known = {name.casefold() for name in [*schema.roles, *(column.name for column in wanted)]}
    new = [name for name in source.columns if name and name.casefold() not in known]
    return [f"Not in the model, so ignored: {', '.join(new[:10])}."] if new else []


def absent_columns(source: TableSource, schema: Schema) -> list[str]:
    """Return a note on the columns that a source may lack, and does. Refuse one that lacks all."""
    optional = schema.views if source.may_lack_columns else schema.late
    absent = [name for name in optional if source.find(name) is None]
    if absent and len(absent) == len(schema.views):
        source.place(absent[0])
    return [f"Its first rows lack {', '.join(absent[:10])}: taken as missing."] if absent else []


def misspelled_keys(source: TableSource, schema: Schema) -> list[str]:
    """Return a note on each column that an option names and records lack, if a key is like it."""
    absent = [name for name in schema.roles if source.find(name) is None]
    return [
        f"Its first rows have no key {name!r}. Did you mean {close[0]!r}?"
        for name in absent
        if (close := get_close_matches(name, source.columns, n=1, cutoff=_ALIKE))
    ]


def column_meant(key: str, schema: Schema) -> str | None:
    """Return the one column that an unknown key is like. Several would be a family of names."""
    if len(schema.roles) > _MOST_COMPARED or len(key) > _MOST_COMPARED:
        return None
    close = get_close_matches(key, list(schema.roles), n=2, cutoff=_ALIKE)
    return close[0] if len(close) == 1 and close[0] in schema.views else None


def keys_in_the_place_of_columns(source: TableSource, schema: Schema) -> list[str]:
    """Return a note on each unknown key that is like a column which the records lack."""
    if all(source.find(name) is not None for name in schema.views):
        return []
    unknown = [key for key in source.columns if key not in schema.roles][:MOST_KEYS_COMPARED]
    return [
        f"The model has no column {key!r}, and {name!r} is missing. Is it misspelled?"
        for key in unknown
        if (name := column_meant(key, schema)) and source.find(name) is None
    ]


def never_recurring(vocabulary: Vocabulary, schema: Schema, rows: int) -> list[str]:
    """Return a note on the categorical columns in which nearly every row had a value of its own."""
    if not _ENOUGH_ROWS <= _NEARLY_ALL * rows <= len(vocabulary):
        return []
    names = [name for name in schema.named("categorical") if vocabulary.has(Group(name))]
    counts = np.bincount(vocabulary.owners, minlength=len(vocabulary.groups))
    counts = counts[vocabulary.numbers(map(Group, names), False)]
    return [
        f"{name!r} has a new value on nearly every row, so it teaches nothing and only takes room. "
        "If it is an id, give --id or --ignore."
        for name, count in zip(names, counts, strict=True)
        if count >= _NEARLY_ALL * rows
    ][:10]


class UnknownRows:
    """Counts the records that have keys, none of which the model knows."""

    def __init__(self, vocabulary: Vocabulary, watching: bool) -> None:
        self._vocabulary, self._watching = vocabulary, watching
        self._count, self._first = 0, ""

    def add_columns(self, source: TableSource, schema: Schema, learning: bool) -> None:
        """Look at a table that is given to a model with no columns of its own."""
        names = list(schema.views)
        if names and self._watching and not learning:
            known = self._vocabulary.slots_of(UNGROUPED, name_tokens(names)[0]) >= 0
            if not (known.any() or any(self._vocabulary.has(Group(name)) for name in names)):
                self._first = f"The model knows none of its columns, such as {names[0]!r}"

    def add(self, table: Table, builder: RowBuilder) -> None:
        if table.extras is None or not len(table.extras) or not self._watching:
            return
        blank = ~table.spans[:, table.fields[: builder.width]].any(axis=1) & ~table.origin.bad
        extras = table.extras[blank[table.extras[:, ROW]]]
        if not len(extras):
            return
        keys, tokens, _, _ = read_extras(table.text, extras, builder.rules)
        is_named = self._vocabulary.slots_of(UNGROUPED, tokens) >= 0
        known = np.where(
            keys == MISSING, is_named, np.isin(keys, self._vocabulary.namespaces()[:, 0])
        )
        strange = extras[~np.isin(extras[:, ROW], extras[known, ROW])]
        self._count += len(np.unique(strange[:, ROW]))
        if len(strange) and not self._first:
            key, origin = decode(table.text, strange[0, NAME]), table.origin
            where = f"{origin.unit} {origin.numbers[strange[0, ROW]]}"
            self._first = f"The model knows none of the keys of {where}, such as {key[:40]!r}"

    def notes(self) -> list[str]:
        more = f", nor those of {self._count - 1:,} more" if self._count > 1 else ""
        return [f"{self._first}{more}. All its values count as missing."] if self._first else []


def may_be_strange(groups: list[Group], unseen: Ints, rows: int) -> bool:
    """Could `Novelty` name a column, given how many of each group's values were unseen?"""
    if rows < _TOO_FEW_ROWS or 2 * unseen.max() <= rows:
        return False
    counts = zip(groups, unseen.tolist(), strict=False)
    views = {(group.column, 2 * count <= rows) for group, count in counts if not group.crossed}
    return any((column, True) not in views for column, _ in views)


class Novelty:
    """Counts, over the first rows, the values that a model never saw in training."""

    def __init__(self) -> None:
        self._runs: list[tuple[list[Group], Ints]] = []  # groups; their unseen values, and all
        self._rows = 0

    def add(self, features: Features, unseen: Ints) -> None:
        if self._rows < _WATCHED_ROWS:
            members = features.members[features.starts[0] : features.starts[-1]]
            counts = np.stack([unseen, np.bincount(members, minlength=len(unseen))])
            if features.grid:
                counts[1, features.grid.members] = len(features)
            if self._runs and self._runs[-1][0] == features.groups:  # as in every batch of a table
                counts += self._runs.pop()[1]
            self._runs.append((features.groups, counts))
            self._rows += len(features)

    def alarms(self, vocabulary: Vocabulary, learned: int) -> list[str]:
        """Name the columns with far more unseen values than a model's ``learned`` rows suggest."""
        counts: dict[Group, Ints] = {}
        for groups, both in self._runs if self._rows >= _TOO_FEW_ROWS else ():
            for group, own in zip(groups, both.T, strict=True):
                if own[1] and group.crossed is None:
                    counts[group] = counts.get(group, 0) + own
        shares: dict[str, float] = {}
        for group, (unseen, total) in counts.items():  # one familiar view of a column is enough
            share = unseen / total if unseen >= _TOO_FEW_ROWS / 2 else 0.0
            if share > _SOME and not group.view:
                known = np.count_nonzero(vocabulary.owners == vocabulary.numbers([group], False))
                is_an_id = known >= _NEARLY_ALL * learned >= _ENOUGH_ROWS
                is_closed = 0 < known <= min(_FEW_VALUES, learned * _SOME / 2)
                share *= not is_an_id and (is_closed or share > 0.5)
            else:
                share *= share > 0.5
            shares[group.column] = min(share, shares.get(group.column, 1.0))
        most = [column or "(features)" for column, share in shares.items() if share > 0.5]
        found = [f"most values of {', '.join(most[:10])}"] if most else []
        found += [f"{s:.0%} of the values of {c}" for c, s in shares.items() if c and 0 < s <= 0.5]
        return [
            f"{which} were never seen in training, so they do not affect the predictions."
            for which in found[:10]
        ]
