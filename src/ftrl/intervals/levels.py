"""The levels that users ask for, and the columns that they get."""

from typing import Any

from ftrl.errors import FtrlError

TRACKED = 0.9  # the level of the interval whose coverage is measured, if none is asked for
BOUNDS = ("lower", "upper")


def levels_of(quantile: Any) -> tuple[float, ...]:
    """Read the option ``quantile``: one level, several, or text with commas between them.

    >>> levels_of("0.9,0.1"), levels_of(0.5)
    ((0.1, 0.9), (0.5,))
    """
    listed: Any = quantile.split(",") if isinstance(quantile, str) else quantile
    try:
        levels = sorted({float(x) for x in (listed if hasattr(listed, "__iter__") else [listed])})
    except (TypeError, ValueError):
        levels = []
    if not (1 <= len(levels) <= 100 and all(0 < level < 1 for level in levels)):
        raise FtrlError(
            f"quantile must lie between 0 and 1, or be up to 100 such levels, got {quantile}"
        )
    return tuple(levels)


def ends_of(level: float) -> tuple[float, float]:
    """Return the quantiles between which a central interval lies."""
    if not 0 < level < 1:
        raise FtrlError(f"an interval's level must lie between 0 and 1, as 0.9 does; got {level}")
    return 0.5 - level / 2, 0.5 + level / 2


def column_names(levels: tuple[float, ...]) -> list[str]:
    """Return the names of the columns that hold the predictions for these quantiles."""
    return [f"q{level}" for level in levels] if len(levels) > 1 else ["prediction"]
