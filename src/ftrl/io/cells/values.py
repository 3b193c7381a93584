"""Python values as the text that a CSV file would hold for them."""

from datetime import datetime

import numpy as np
import orjson

_CONTAINERS = list, dict


def as_text(value: object) -> str:
    """Return a value's cell. Every kind of missing value gives an empty or "missing" cell.

    >>> [as_text(value) for value in ("007", 7.0, None, True, ["a", 1])]
    ['007', '7.0', '', 'True', '["a",1]']
    """
    if isinstance(value, str):
        return value
    if type(value) is float and 1e-4 <= abs(value) < 1e15:
        return orjson.dumps(value).decode()  # what repr gives, in a third of the time
    if type(value) is datetime and value.tzinfo is None:
        return orjson.dumps(value).decode()[1:-1].replace("T", " ")  # and what str gives
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, _CONTAINERS):
        try:
            return orjson.dumps(value, default=str).decode()
        except TypeError:  # it is no JSON: too deep, or with a huge number or a key that is no text
            return repr(value)
    if isinstance(value, np.timedelta64) and not np.isnat(value):
        return repr(float(value / np.timedelta64(1, "s")))
    text = str(value)
    return "" if value is None or text == "NaT" else text


def as_bytes(value: object) -> bytes:
    """Return a value's cell in UTF-8. Bytes stay as they are."""
    is_bytes = isinstance(value, bytes | bytearray)
    return bytes(value) if is_bytes else as_text(value).encode(errors="replace")  # type: ignore[call-overload]


def is_categorical(column: object) -> bool:
    """Whether a column of pandas or Arrow is declared to hold categories."""
    kind = getattr(column, "dtype", getattr(column, "type", None))
    return hasattr(kind, "categories") or hasattr(kind, "index_type")


def listed(value: object) -> object:
    """Return a tuple, a set or an array as a list, and anything else as it is."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)  # a set's own order differs from run to run
    return list(value) if isinstance(value, tuple) else value
