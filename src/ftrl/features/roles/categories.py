"""Columns in which each value is a feature."""

import re

from ftrl.features.roles.base import Options, Role
from ftrl.features.roles.numbers import refuse_decimal_commas
from ftrl.features.roles.sample import Sample
from ftrl.io.cells.converting import AS_CATEGORY

_NESTED = re.compile(r"\[ *(-?\d+\.\d*[, ] *-?\d|[\[{]).*\]|\{\s*[\"'].*:.*\}", re.DOTALL)


class Categorical(Role):
    """It takes every column that no other role claims."""

    name, mode, views = "categorical", AS_CATEGORY, ("",)

    def claims(self, column: Sample) -> bool:
        return True

    def remark(self, column: Sample) -> str | None:
        refuse_decimal_commas(column)
        if column.share(_NESTED) < 0.5:
            return None
        return (
            f"{column.name!r} holds lists of fractions, nested lists or objects, so each cell is "
            "read as one category. Give each of their values a column of its own."
        )

    def options(self, column: Sample, chosen: bool) -> Options:
        return {"ids": True}
