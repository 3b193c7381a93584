"""What to say of a cell that cannot be read."""

import re

from ftrl.io.cells import dates
from ftrl.io.limits import LARGEST_NUMBER

THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def unclear_mark(cell: str) -> str:
    return (
        f"the mark in {cell!r} may be for decimals or thousands. "
        "Give the decimal mark: --decimal , or --decimal ."
    )


def number_fault(written: object) -> str:
    """Say why a value is no usable number."""
    shown = repr(str(written).strip()[:60])
    if THOUSANDS_OR_DECIMALS.fullmatch(str(written).strip()):
        return unclear_mark(str(written).strip())
    try:
        float(str(written).encode(errors="replace"))
    except ValueError:
        remedy = "give the decimal mark (--decimal)" if "," in shown else "leave it empty"
        return f"{shown} is not a number. Correct it or {remedy} (for a feature, see --categorical)"
    return f"{shown} is not a finite number of size {LARGEST_NUMBER:g} or less. Correct or scale it"


def date_fault(written: str) -> str:
    """Say why a value is no usable date."""
    written = written.strip()[:60]
    if dates.LOOKS_LIKE_A_DATE.fullmatch(written) and not written[:4].isdigit():
        return f"cannot tell day from month in {written!r}. Give --date-order dmy or mdy"
    return f"{written!r} is not a date. Correct it, or make the column --categorical"
