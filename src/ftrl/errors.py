"""The errors that users see."""

import contextlib
import math
from collections.abc import Iterator


class FtrlError(ValueError):
    """Bad input or a bad setting. The message says where it is and what to do about it."""


class FtrlWarning(UserWarning):
    """The data can be used, but is probably not what was meant."""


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
