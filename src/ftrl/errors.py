"""The error that users see."""

import math


class FtrlError(ValueError):
    """Bad input or a bad setting. The message says where it is and what to do about it."""


def require_positive(name: str, value: float, *, or_zero: bool = False) -> None:
    """Refuse a setting that is not a finite number above (or at) zero."""
    if not (math.isfinite(value) and (value > 0 or (or_zero and value == 0))):
        rule = "zero or positive" if or_zero else "positive"
        raise FtrlError(f"{name} must be {rule} and finite, got {value}")
