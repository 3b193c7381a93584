"""Columns in which each value is a feature."""

from ftrl.features.roles.base import Role
from ftrl.features.roles.sample import Sample
from ftrl.io.cells.converting import AS_CATEGORY


class Categorical(Role):
    """It takes every column that no other role claims."""

    name, mode, views = "categorical", AS_CATEGORY, ("",)

    def claims(self, column: Sample) -> bool:
        return True
