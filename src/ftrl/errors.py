"""The errors, warnings and notes that users see.

A message names an option by its flag, as in ``--on-error skip``. Unless a command is running,
`worded` respells that as the keyword that a Python caller would type.
"""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator
from typing import Self

_KEYWORDS = {"o": "output", "class": "of_class"}  # where a keyword is not its flag's name
_SWITCHES = {"shuffle", "header", "intercept", "replay", "by_setting", "convex", "curve", "explain"}
_ONLY_FLAGS = {"help", "json", "host", "port", "learn"}
_CHOICES = (
    "adaptive|proximal|ridge|logistic|softmax|squared|huber|quantile|poisson|hinge"
    "|auto|none|skip|fail|dmy|mdy|utf-[\\w-]+|A:B"
)
_MENTION = re.compile(
    rf"""(?<!\w)(?: '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )  # quoted text is the user's own
    | (?<![^\s(]) (?: --(?P<no>no-)? | -(?=o\b) ) (?P<name>[a-z][a-z\d-]*) (?=$|[\s,;:?)]|\.(?!\w))
      (?: \ (?: (?P<number>\d+(?:\.\d+)?) | (?P<placeholder>[A-Z]+) (?!:)
              | (?P<text>{_CHOICES}|\d+[a-z]+|[,.](?=\ |$)) ) (?![\w']) )?""",
    re.VERBOSE,
)
_commands_running = 0


@contextlib.contextmanager
def naming_flags() -> Iterator[None]:
    """Leave flags as they are in messages, while a command runs."""
    global _commands_running
    _commands_running += 1
    try:
        yield
    finally:
        _commands_running -= 1


def worded(message: str) -> str:
    """Return a message with its options spelled as its reader would type them.

    >>> worded("Give --on-error skip, --passes 2 or --no-shuffle. Check --label, in '--raw.csv'")
    "Give `on_error='skip'`, `passes=2` or `shuffle=False`. Check `label`, in '--raw.csv'"
    """
    return message if _commands_running else _MENTION.sub(_as_keyword, message)


def _as_keyword(mention: re.Match[str]) -> str:
    if not mention["name"] or mention["name"] in _ONLY_FLAGS:
        return mention[0]
    name = _KEYWORDS.get(mention["name"], mention["name"].replace("-", "_"))
    value = repr(mention["text"]) if mention["text"] else mention["number"]
    if mention["no"] or name in _SWITCHES:
        value = str(not mention["no"])
    return f"`{name}={value}`" if value else f"`{name}`"


class _Worded(Exception):
    def __str__(self) -> str:
        return worded(super().__str__())


class FtrlError(_Worded, ValueError):
    """Bad input or a bad setting. The message says where it is and what to do about it."""


class FtrlWarning(_Worded, UserWarning):
    """The data can be used, but is probably not what was meant."""


class Notes(list[str]):
    """A result's remarks. Each is `worded` as it is added."""

    def __init__(self, notes: Iterable[str] = ()) -> None:
        super().__init__(map(worded, notes))

    def append(self, note: str) -> None:
        super().append(worded(note))

    def extend(self, notes: Iterable[str]) -> None:
        super().extend(map(worded, notes))

    def __iadd__(self, notes: Iterable[str]) -> Self:  # type: ignore[override, misc]
        self.extend(notes)
        return self


class MissingExtra(FtrlError, ModuleNotFoundError):
    """An optional dependency is not installed."""


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a failed import of an extra's packages into one line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or extra).partition(".")[0]
        raise MissingExtra(
            f"this needs {package}. In ftrl's source folder, run: pip install '.[{extra}]'"
        ) from None


def require_positive(name: str, value: float, *, or_zero: bool = False) -> None:
    """Refuse a setting that is not a finite number above (or at) zero."""
    if not (math.isfinite(value) and (value > 0 or (or_zero and value == 0))):
        rule = "zero or positive" if or_zero else "positive"
        raise FtrlError(f"{name} must be {rule} and finite, got {value}")
