"""A model's columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ftrl.errors import FtrlError
from ftrl.features.roles import ROLES, Options, Views
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import Notation, Wanted


@dataclass
class Schema:
    """The columns of the first table that a model saw. It is empty for other sources."""

    roles: dict[str, str] = field(default_factory=dict)  # also label, weight, id and ignore
    views: dict[str, Views] = field(default_factory=dict)  # of the columns that give features
    width: int | None = None  # of the dense matrices that it learned from
    notation: Notation = field(default_factory=Notation)  # for files that do not show their own
    # Amounts come first in a row, so that the scaler can process eight at a time. A saved model
    # keeps the order that it learned in.
    amounts_first: bool = True
    options: dict[str, Options] = field(default_factory=dict)  # see `Role.options`
    canonical: bool = False  # see `Wanted`; categories are then respelled too, and lists are bags
    grows: bool = False  # whether the late keys of records become columns
    late: list[str] = field(default_factory=list)  # the columns that did. A table may lack them
    changed: bool = False  # whether a resumed run has added or dropped a column

    @classmethod
    def of(
        cls, roles: dict[str, str], asked: Mapping[str, Views], kinds: Mapping[str, str]
    ) -> "Schema":
        """Return columns with these roles and kinds, and the views that a learner asks for."""
        used = {name: ROLES[role] for name, role in roles.items() if role in ROLES}
        return cls(roles, {n: role.views_for(asked, kinds.get(n)) for n, role in used.items()})

    @property
    def is_of_matrix(self) -> bool:
        """Whether the columns are those of a matrix that was read as a table."""
        return bool(self.width and self.roles)

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> "Schema":
        """Undo `saved`. Raise unless this program can read the columns."""
        own = dict(saved)
        numbers, dates = map(int, own.pop("notation"))
        notation = Notation(numbers, dates, bool(own.pop("in_seconds")))
        own["views"] = {name: tuple(views) for name, views in own["views"].items()}
        schema = cls(notation=notation, **own)
        schema._check()
        return schema

    def saved(self) -> dict[str, Any]:
        """Return plain values that hold all of it."""
        *notation, in_seconds = self.notation
        return vars(self) | {"notation": notation, "in_seconds": in_seconds}

    def wanted(self, name: str) -> Wanted:
        """Return how a column that gives features is read."""
        options: dict[str, Any] = self.options.get(name, {})
        return Wanted(name, ROLES[self.roles[name]].mode, canonical=self.canonical, **options)

    def without(self, names: Collection[str]) -> "Schema":
        """Return the other columns."""
        return replace(
            self,
            roles={name: role for name, role in self.roles.items() if name not in names},
            views={name: views for name, views in self.views.items() if name not in names},
            options={name: own for name, own in self.options.items() if name not in names},
            late=[name for name in self.late if name not in names],
        )

    def named(self, role: str) -> list[str]:
        return [name for name, its_role in self.roles.items() if its_role == role]

    def shown_roles(self) -> dict[str, str]:
        return self.roles | {n: ROLES[self.roles[n]].shown(v) for n, v in self.views.items()}

    def _check(self) -> None:
        for name, views in self.views.items():
            if (role := self.roles[name]) not in ROLES:
                raise FtrlError(
                    f"the model's column {name!r} has the role {role!r}, which is not registered. "
                    "Import the code that defines it before loading the model"
                )
            if not ROLES[role].allows(views):
                raise ValueError(f"a column has the role {role!r} and the views {views}")
            if list(map(type, self.wanted(name))) != list(map(type, Wanted(name, 0))):
                raise ValueError(f"the column {name!r} has bad options")
        if not (isinstance(self.late, list) and set(self.late) <= set(self.roles)):
            raise ValueError("its late columns are unknown")

    def prepare(self, source: TableSource) -> None:
        """Let each role look at its columns before a source is read."""
        for role in ROLES.values():
            if names := self.named(role.name):
                role.prepare(source, names)
