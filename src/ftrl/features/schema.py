"""A model's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ftrl.errors import FtrlError
from ftrl.features.roles import ROLES, Views
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import Notation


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

    def named(self, role: str) -> list[str]:
        return [name for name, its_role in self.roles.items() if its_role == role]

    def shown_roles(self) -> dict[str, str]:
        return self.roles | {n: ROLES[self.roles[n]].shown(v) for n, v in self.views.items()}

    def check(self) -> None:
        """Raise unless this program can read the columns of a saved model."""
        for name, views in self.views.items():
            if (role := self.roles[name]) not in ROLES:
                raise FtrlError(
                    f"the model's column {name!r} has the role {role!r}, which is not registered. "
                    "Import the code that defines it before loading the model"
                )
            if not ROLES[role].allows(views):
                raise ValueError(f"a column has the role {role!r} and the views {views}")

    def prepare(self, source: TableSource) -> None:
        """Let each role look at its columns before a source is read."""
        for role in ROLES.values():
            if names := self.named(role.name):
                role.prepare(source, names)
