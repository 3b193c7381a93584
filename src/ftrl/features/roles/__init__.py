"""What each column is for, read from its values and never from its name."""

from ftrl.features.roles.base import ROLES, Bag, Measure, Role, Views, register
from ftrl.features.roles.categories import Categorical
from ftrl.features.roles.dates import Date
from ftrl.features.roles.numbers import Linear, Mixed, Numeric
from ftrl.features.roles.sample import Sample, samples_of
from ftrl.features.roles.text import Text
from ftrl.io.base import TableSource

__all__ = ["ROLES", "Bag", "Measure", "Role", "Sample", "Views", "infer_roles", "register"]

for _role in Categorical(), Text(), Date(), Linear(), Mixed(), Numeric():
    register(_role)


def infer_roles(source: TableSource, names: list[str]) -> dict[str, str]:
    """Return the role of each named column, from the first rows of the source."""
    roles = {}
    for column in samples_of(source, names):
        role = next(role for role in reversed(ROLES.values()) if role.claims(column))
        roles[column.name] = role.name
        if remark := role.remark(column):
            source.notes += (remark,)
    return roles
