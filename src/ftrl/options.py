"""Options, each declared once: as a field of the dataclass that holds its value.

The command line is built from these fields, so their modules must not load the compiler.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from ftrl.errors import FtrlError

T = TypeVar("T")

LOSSES = ("logistic", "softmax", "squared", "huber", "quantile", "poisson", "hinge")


class Help(NamedTuple):
    """How the command line shows an option. Its type comes from the field's annotation."""

    text: str
    metavar: str | None = None
    choices: Sequence[str] = ()


def option(default: T, text: str, metavar: str | None = None, choices: Sequence[str] = ()) -> T:
    """Return a dataclass field that is also an option of ``ftrl train``."""
    return dataclasses.field(default=default, metadata={"help": Help(text, metavar, choices)})


def option_names(holder: Any) -> list[str]:
    """Return the names of a dataclass's fields."""
    return [field.name for field in dataclasses.fields(holder)]


def flag(name: str) -> str:
    """Return an option's spelling on the command line.

    >>> flag("half_life")
    '--half-life'
    """
    return "--" + name.replace("_", "-")


def names_of(value: Any) -> tuple[str, ...]:
    """Read an option that is one column, or several in any container."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return () if value is None else tuple(map(str, value if several else [value]))


def skips_bad_rows(on_error: str) -> bool:
    if on_error not in ("fail", "skip"):
        raise FtrlError(f"on_error must be 'fail' or 'skip', got {on_error!r}")
    return on_error == "skip"


def refuse_idle(why: str, **given: object) -> None:
    """Refuse the first of these options that is given, as it would do nothing."""
    for name, value in given.items():
        if value is not None and not (isinstance(value, tuple | list) and not value):
            raise FtrlError(f"{flag(name)} does nothing {why}. Leave it out")
