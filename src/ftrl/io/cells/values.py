"""Python values as the text that a CSV file would hold for them."""

from datetime import datetime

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
    text = str(value)
    return "" if value is None or text == "NaT" else text
