"""Numbers as people read them, in the terminal and on a page."""

import math
from decimal import Decimal
from typing import Any


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def figure(value: Any, digits: int = 4) -> str:
    """Spell a value. A count keeps every digit; any other number is rounded to ``digits``.

    >>> figure(12345), figure(55213.4), figure(-0.123456), figure(0.00001234), figure(2.5e20)
    ('12,345', '55,210', '-0.1235', '0.00001234', '2.5e+20')
    >>> figure(None), figure(("a", 0.5))
    ('–', 'a, 0.5')
    """
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return ", ".join(map(figure, items)) or "–"
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if not is_number(value):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}"
    rounded = f"{value + 0.0:.{digits}g}"
    return f"{Decimal(rounded):,f}" if 1e-5 <= abs(value) < 1e13 else rounded


def cell(value: float | str, digits: int) -> str:
    """Spell a value from the data. It may be a year or a code, so it is kept as it was written.

    >>> cell(98103.0, 3), cell(4176.4, 3), cell(1234567.0, 3)
    ('98103', '4180', '1,230,000')
    """
    if isinstance(value, str) or not abs(value) < 1e6:
        return figure(value, digits)
    return figure(int(value) if value % 1 == 0 else value, digits).replace(",", "")


def signed(value: float, digits: int = 4) -> str:
    """Spell a change.

    >>> signed(1234.5, 3), signed(-0.5), signed(0.0)
    ('+1,230', '-0.5', '0')
    """
    return ("+" if value > 0 else "") + figure(value, digits)


def digits_for(value: float, detail: float, least: int = 4) -> int:
    """Return how many digits of ``value`` must be shown for a change of ``detail`` to be seen.

    >>> figure(100_002.34, digits_for(100_002.34, 0.5))
    '100,002.34'
    """
    ratio = abs(value / detail) if detail else 0.0
    return min(max(least, 3 + int(math.log10(ratio))), 15) if 0 < ratio < math.inf else least


def counted(count: int, thing: str, things: str = "") -> str:
    """Spell a count of things.

    >>> counted(1, "row"), counted(1200, "cross", "crosses")
    ('1 row', '1,200 crosses')
    """
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"
