"""Starting a model on data whose first rows, or whose order, would mislead it."""

import re
from dataclasses import replace
from functools import partial

from ftrl.errors import FtrlError
from ftrl.io.base import SparseSource, TableSource
from ftrl.io.cells.converting import AS_CATEGORY, Wanted
from ftrl.model.columns import names_in, readings_of
from ftrl.model.core import Core
from ftrl.model.data import Data
from ftrl.model.order import signs
from ftrl.model.order.choice import Order, names_a_time
from ftrl.model.order.sample import LABEL_ROWS, Sampler, TooCostly
from ftrl.model.settings import CHOSEN_ROLES, Settings

# "1" is the first column of a file with no header.
_LIKE_AN_ID = re.compile(
    r"(.*[_. ])?id|(?-i:.*[a-z]I[dD])|(row[_. ]?)?(idx|index|no\.?|nr|num|number)|row"
    r"|unnamed: 0|#|1",
    re.IGNORECASE,
)


def start_on(core: Core, source: TableSource | SparseSource, data: Data, order: Order) -> None:
    """Do `Core.start`, with what a sample from all over the data shows."""
    if isinstance(source, TableSource) and not (core.started or core.schema.roles):
        source.later_values = partial(_later_values, core, data)
        if order.shuffled and (names := _row_numbers(core, source, data)):
            core.settings = replace(core.settings, ignore=(*core.settings.ignore, *names))
            source.notes += (
                f"{', '.join(map(repr, names))} only numbers the sorted rows, which would give "
                "their labels away, so it is left out. --numeric keeps it.",
            )
    core.start(source, order.labels or data.labels)


def _later_values(core: Core, data: Data, names: list[str]) -> list[list[str]]:
    try:
        return Sampler(core, data, thorough=False).texts(names)
    except (TooCostly, FtrlError):  # the run itself reports bad input, with its place
        return [[] for _ in names]


def _row_numbers(core: Core, source: TableSource, data: Data) -> list[str]:
    """Return the ids that rise from row to row, if there are other columns to learn from."""
    named = _named_by(core.settings, source)
    free = [name for name in source.columns if name and name.casefold() not in named]
    ids = [name for name in free if _LIKE_AN_ID.fullmatch(name) and not names_a_time(name)]
    if len(ids) in (0, len(free)):
        return []
    try:
        wanted = [Wanted(name, AS_CATEGORY) for name in ids]
        columns = Sampler(core, data, thorough=True).columns(wanted, LABEL_ROWS)
    except (TooCostly, FtrlError):
        return []
    return [c.name for c in columns if c.is_number and signs.counts_up(c.values)]


def _named_by(settings: Settings, source: TableSource) -> set[str]:
    """Return the columns whose use the user has stated."""
    listed = [names for role in CHOSEN_ROLES for names in getattr(settings, role)]
    pairs = [p for each in (*settings.cross, settings.factors or "") for p in readings_of(each)]
    label = source.columns[-1] if settings.label == "last" else settings.label
    own = [label, settings.weight, settings.offset, *(name for pair in pairs for name in pair)]
    return {name.casefold() for name in [*names_in(source, listed), *own] if name}
