"""What each column is for, read from its values and never from its name."""

from collections.abc import Mapping

from ftrl.features.roles.base import ROLES, Bag, Measure, Options, Role, Views, register
from ftrl.features.roles.categories import Categorical
from ftrl.features.roles.dates import Date
from ftrl.features.roles.lists import List, SpacedList
from ftrl.features.roles.numbers import Linear, Mixed, Numeric
from ftrl.features.roles.sample import Sample, samples_of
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

    A role that the user has not ``chosen`` comes from the first rows.
    """
    roles, options = {}, {}
    for column in samples_of(source, names):
        if column.name in chosen:
            role = ROLES[chosen[column.name]].chosen_for(column)
        else:
            role = next(role for role in reversed(ROLES.values()) if role.claims(column))
            source.notes += tuple(filter(None, [role.remark(column)]))
        roles[column.name] = role.name
        if own := role.options(column, column.name in chosen):
            options[column.name] = own
    return roles, options


def infer_roles(source: TableSource, names: list[str]) -> dict[str, str]:
    """Return the roles that the first rows suggest."""
    return roles_of(source, names, {})[0]
