"""Columns that a resumed model starts or stops using.

To the rows that were learned before, an added column is one whose values were all missing. A
dropped column gives no features from then on, and nor do its crosses.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ftrl.errors import FtrlError
from ftrl.features.crosses import parents_of
from ftrl.features.roles import ROLES
from ftrl.features.schema import Schema
from ftrl.io.base import SparseSource, TableSource
from ftrl.io.batches import Features, Group
from ftrl.io.cells.dates import UNKNOWN_ORDER
from ftrl.io.cells.text import Texts
from ftrl.io.cells.tokens import MISSING
from ftrl.learners.abilities import Rewrites
from ftrl.model.columns import chosen_roles, crosses_of, names_in, schema_of
from ftrl.model.core import Core
from ftrl.model.settings import CHOSEN_ROLES, Settings
from ftrl.options import names_of


def _each(lists: Iterable[str]) -> set[str]:
    return {name.strip().casefold() for names in lists for name in names.split(",")}


@dataclass(frozen=True)
class Change:
    """The options that ask for it. ``roles`` are for the columns to ``add``."""

    add: tuple[str, ...]
    ignore: tuple[str, ...]
    roles: dict[str, tuple[str, ...]]

    @classmethod
    def taken_from(cls, given: dict[str, Any], settings: Settings) -> "Change | None":
        """Remove from the options of a resumed run those that only choose columns."""
        add, ignore, roles = names_of(given.pop("add", ())), names_of(given.pop("ignore", ())), {}
        if both := _each(add) & _each(ignore):
            raise FtrlError(f"the column {min(both)!r} cannot be in both --add and --ignore")
        for role in (role for role in CHOSEN_ROLES if role in given):
            if _each(names_of(given[role])) <= _each(getattr(settings, role)) | _each(add):
                roles[role] = names_of(given.pop(role))
        is_new = add or not _each(ignore) <= _each(settings.ignore)
        return cls(add, ignore, roles) if is_new else None

    def make(self, core: Core, source: TableSource | SparseSource) -> None:
        """Change a model's columns, given the first source that it is to learn."""
        old = core.schema
        if isinstance(source, SparseSource) or old.width or not old.roles:
            raise FtrlError("--add and --ignore are for a model of named columns. Leave them out")
        dropped, added = self._dropped(old, source), self._added(core, source)
        if not (dropped or added.roles):
            return
        rest = old.without([*dropped, *added.roles])
        if not (rest.views or added.views):
            raise FtrlError("that would leave the model no column to learn from. Keep one")
        order = source.notation.dates if old.notation.dates == UNKNOWN_ORDER else old.notation.dates
        core.schema = replace(
            rest,
            roles=old.roles | dict.fromkeys(dropped, "ignore") | added.roles,
            views=rest.views | added.views,
            options=rest.options | added.options,
            notation=old.notation._replace(dates=order),
            changed=old.changed or rest.views | added.views != old.views,
        )
        core.settings = self._settings(core.settings, old, dropped, added)
        core.crosses = crosses_of(core.settings, core.schema)
        core.name_linear_columns(added, learning=True)
        if isinstance(core.state, Rewrites) and core.schema.views != old.views:
            gaps = [name for name, views in added.views.items() if "missing" in views]
            ones = _slots_for_missing(core, gaps if core.settings.intercept else [])
            core.make_room()
            core.state.rewrite(np.flatnonzero(core.retired()), ones, core.vocabulary.owners)

    def _dropped(self, old: Schema, source: TableSource) -> list[str]:
        known = {name.casefold(): name for name in old.roles} | {name: name for name in old.roles}
        listed = (n for e in self.ignore for n in ([e] if e in known else names_in(source, [e])))
        names = [
            known.get(n) or known.get(n.casefold()) or source.columns[source.place(n)]
            for n in listed
        ]
        for name in names:
            if (role := old.roles.get(name)) in ("label", "weight", "offset"):
                raise FtrlError(f"{name!r} is the model's {role}, which a resumed run keeps")
        return [name for name in names if old.roles.get(name) != "ignore"]

    def _added(self, core: Core, source: TableSource) -> Schema:
        """A column that the model uses already is passed over, so that a job can run again."""
        old = core.schema
        own = {source.find(name): name for name in old.roles}
        places = map(source.place, names_in(source, self.add))
        names = [own.get(place, source.columns[place]) for place in places]
        chosen = {
            own.get(source.find(n), n): r for n, r in chosen_roles(source, self.roles).items()
        }
        for name in names:
            role = old.shown_roles().get(name, "ignore")
            if role != "ignore" and (
                old.roles[name] not in ROLES or chosen.get(name, role) != role
            ):
                raise FtrlError(f"the model has {name!r} as {role} already. Leave it out of --add")
        new = [name for name in names if old.roles.get(name, "ignore") == "ignore"]
        return schema_of(source, new, chosen, core.settings) if new else Schema()

    def _settings(
        self, settings: Settings, old: Schema, dropped: list[str], added: Schema
    ) -> Settings:
        """Return the options with which a new model would have the same columns."""
        changed = {name.casefold() for name in [*dropped, *added.roles]}

        def stays(cross: str) -> bool:
            groups = crosses_of(replace(settings, cross=(cross,)), old)
            return not any(parent.column in dropped for g in groups for parent in parents_of(g))

        options: dict[str, Any] = {"cross": tuple(filter(stays, settings.cross))}
        options["factors"] = next(filter(stays, filter(None, [settings.factors])), None)
        for role in CHOSEN_ROLES:
            listed = getattr(settings, role)
            names = (n.strip() for e in listed for n in ([e] if e in old.roles else e.split(",")))
            asked = _each(self.roles.get(role, ()))
            new = dropped if role == "ignore" else [n for n in added.roles if _each([n]) <= asked]
            options[role] = (*(name for name in names if name.casefold() not in changed), *new)
        return replace(settings, **options)


def _slots_for_missing(core: Core, names: list[str]) -> np.ndarray:
    """Give a slot to the feature that says of each of these columns that it is missing."""
    count, (text, spans) = len(names), Texts.of(names)
    arrays = np.arange(count, dtype=np.uint32), np.full(count, MISSING), np.ones(count), spans
    groups = [Group(name, "missing") for name in names]
    row = Features(groups, np.array([0, count]), *arrays, text, True)
    (_, slots, _, _), _ = core.vocabulary.index(row, learning=True)
    return slots[slots >= core.settings.intercept]
