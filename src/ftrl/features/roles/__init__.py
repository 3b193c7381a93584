"""What each column is for, read from its values and never from its name."""

from collections.abc import Mapping

from ftrl.features.roles.base import ROLES, Bag, Measure, Options, Role, Views, register
from ftrl.features.roles.categories import Categorical
from ftrl.features.roles.dates import Date
from ftrl.features.roles.lists import List, SpacedList
from ftrl.features.roles.numbers import Linear, Mixed, Numeric
from ftrl.features.roles.sample import Sample, later_samples, samples_of
from ftrl.features.roles.text import AsciiText, Text
from ftrl.io.base import TableSource

__all__ = [
    "ROLES",
    "Bag",
    "Measure",
    "Options",
    "Role",
    "Sample",
    "Views",
    "infer_roles",
    "register",
    "roles_of",
]

for _kind in Categorical, AsciiText, Text, SpacedList, List, Date, Linear, Mixed, Numeric:
    register(_kind())


def roles_of(
    source: TableSource, names: list[str], chosen: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, Options]]:
    """Return the role of each named column, and how to read those that need more than that.

    A role that the user has not ``chosen`` comes from the first rows, or from later ones if those
    show nothing.
    """
    found = {
        c.name: (c, ROLES[chosen[c.name]].chosen_for(c) if c.name in chosen else _claimant(c))
        for c in samples_of(source, names)
    }
    dull = [name for name in names if name not in chosen and _shows_nothing(*found[name])]
    for column in later_samples(source, dull):
        role, began_with_words = _claimant(column), found[column.name][0].distinct
        if not (isinstance(role, Date) and began_with_words):  # so many strays would be an error
            found[column.name] = column, role
    options = {}
    for name, (column, role) in found.items():
        source.notes += tuple(filter(None, [None if name in chosen else role.remark(column)]))
        source.notation = role.notation(column, source.notation)
        if own := role.options(column, name in chosen):
            options[name] = own
    return {name: role.name for name, (_, role) in found.items()}, options


def _claimant(column: Sample) -> Role:
    return next(role for role in reversed(ROLES.values()) if role.claims(column))


def _shows_nothing(column: Sample, role: Role) -> bool:
    """Whether a column's first rows are all missing, or all one word."""
    return column.distinct == 1 if isinstance(role, Categorical) else not column.present.any()


def infer_roles(source: TableSource, names: list[str]) -> dict[str, str]:
    """Return the roles that the first rows suggest."""
    return roles_of(source, names, {})[0]
