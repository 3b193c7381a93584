"""What a role is, and the registry of roles."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from ftrl._native.pointers import Rewriter
from ftrl.features.roles.sample import Sample
from ftrl.features.views import VIEWS
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import AS_TEXT, Notation

Views = tuple[str, ...]
Options = dict[str, bool | str]  # the keywords of a `Wanted`
GROWTH = 10  # a bag's splitter may write so many bytes for each byte of the cell, and for one more


class Role:
    """What a column is for: how it is recognised, how its cells are read, and its features.

    A column gives one feature for each of its views (see `ftrl.features.views`).
    """

    name: ClassVar[str]  # saved in models
    mode: ClassVar[int]  # how cells are read; see `ftrl.io.cells.converting`
    views: ClassVar[Views]  # for a learner that asks for no others

    def claims(self, column: Sample) -> bool:
        """Whether a column's first rows show that it has this role."""
        return False

    def remark(self, column: Sample) -> str | None:
        """Return what the user should know about a column that this role has claimed."""
        return None

    def chosen_for(self, column: Sample) -> "Role":
        """Return the role of a column for which the user has chosen this one."""
        return self

    def options(self, column: Sample, chosen: bool) -> Options:
        """Return how a column's cells are to be read, besides their mode. Models save this."""
        return {}

    def notation(self, column: Sample, usual: Notation) -> Notation:
        """Return how a source writes its values, given what this column adds to ``usual``."""
        return usual

    def prepare(self, source: TableSource, names: list[str]) -> None:
        """Look at the first rows of these columns, before a source is read."""

    def kinds(self, source: TableSource, names: list[str]) -> dict[str, str]:
        """Tell apart the columns that this role has claimed, so that their views may differ."""
        return {}

    def views_for(self, asked: Mapping[str, Views], kind: str | None = None) -> Views:
        """Return a column's views, given those that a learner asks for by role and by kind."""
        return asked.get(kind or self.name) or asked.get(self.name, self.views)

    def allows(self, views: Views) -> bool:
        """Whether a saved model may give these views to a column with this role."""
        return views == self.views

    def shown(self, views: Views) -> str:
        """Return the role of a column with these views, as it is shown to people."""
        return self.name


class Measure(Role):
    """A role whose cells are read as numbers, of which a learner may ask for any view."""

    def allows(self, views: Views) -> bool:
        return bool(views) and all(view and view in VIEWS for view in views)


class Bag(Role, ABC):
    """A role whose cells are cut into any number of pieces, each of them a feature.

    It has one view, whose name is its own choice.
    """

    mode = AS_TEXT
    link: ClassVar[str] = " has "  # in a feature's name, between the column and the piece

    @abstractmethod
    def splitter(self) -> Rewriter:
        """Return a function ``split(cell, out)`` on arrays of UTF-8, for Numba to compile.

        It writes the pieces to ``out`` with zero bytes between them, and returns how many bytes
        it wrote. Empty pieces do not count. ``out`` has ``GROWTH * (len(cell) + 1)`` bytes.
        """


ROLES: dict[str, Role] = {}


def register(role: Role) -> None:
    """Let models use a role. The latest role is the first to be asked whether it claims a column.

    A model that uses the role can be loaded only where the role is registered.
    """
    if role.name in (*ROLES, "label", "weight", "offset", "id", "ignore"):
        raise ValueError(f"there is already a role named {role.name!r}")
    ROLES[role.name] = role
