"""Requests and replies, and the limits on a request."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson

from ftrl.errors import FtrlError

LARGEST_BODY = 8 << 20  # bytes
MOST_ROWS = 10_000
DEEPEST_ROW = 8  # objects and lists inside one another, the row itself among them
LONGEST_NAME = 200  # characters in the name of a nested object, such as user.address
LARGEST_REPEAT = 32 << 20  # bytes of context, times the rows that share it

JSON = [("content-type", "application/json")]
_CONTAINERS = dict, list

Row = dict[str, object]


class Reply(NamedTuple):
    body: bytes
    headers: list[tuple[str, str]] = JSON
    status: int = 200


class Refusal(FtrlError):
    """A request that gets a status of its own. Any other `FtrlError` gets 400."""

    def __init__(self, status: int, message: str, headers: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__(message)
        self.status, self.headers = status, list(headers)


def refused(error: FtrlError) -> Reply:
    """Return the reply that tells a client what is wrong."""
    body = orjson.dumps({"error": str(error).encode(errors="replace").decode()})
    if isinstance(error, Refusal):
        return Reply(body, JSON + error.headers, error.status)
    return Reply(body, JSON, 400)


def parse(body: bytes) -> dict[str, object]:
    """Return the JSON object in a body."""
    try:
        try:
            message = orjson.loads(body)
        except orjson.JSONDecodeError:
            if b"NaN" not in body:
                raise
            message = json.loads(body)  # NaN is not JSON, but Python's clients write it
    except (ValueError, RecursionError) as error:
        raise FtrlError(f"the body is not JSON: {error}") from None
    if type(message) is not dict:
        raise FtrlError("the body must be a JSON object")
    return message


def require_few_rows(count: int) -> None:
    if count > MOST_ROWS:
        raise Refusal(413, f"{count:,} rows are past the limit of {MOST_ROWS:,}. Send fewer")


def rows_of(body: bytes) -> list[Row]:
    """Return the rows of a request, each with the context's values beneath its own.

    >>> rows_of(b'{"context": {"user": 7, "ad": 0}, "rows": [{"ad": 1}, {}]}')
    [{'user': 7, 'ad': 1}, {'user': 7, 'ad': 0}]
    """
    message = parse(body)
    rows, context = message.pop("rows", None), message.pop("context", None)
    if type(rows) is not list or message:
        stray = f"{next(iter(message))[:60]!r} is outside any row: " if message else ""
        raise FtrlError(f'{stray}give {{"rows": [{{...}}, ...]}}, perhaps with a "context"')
    require_few_rows(len(rows))
    if context is not None and type(context) is not dict:
        raise FtrlError("the context must be an object from column names to values")
    if not set(map(type, rows)) <= {dict}:
        number = next(n for n, row in enumerate(rows, 1) if type(row) is not dict)
        raise FtrlError(f"row {number}: give an object from column names to values")
    # The body, its list of rows, each row and the context have one bracket each.
    if body.count(b"{") + body.count(b"[") > 2 + len(rows) + (context is not None):
        _require_shallow(context or {}, "the context")
        for number, row in enumerate(rows, 1):
            _require_shallow(row, f"row {number}")
    if not context:
        return rows
    if len(body) * len(rows) > LARGEST_REPEAT and _size(context) * len(rows) > LARGEST_REPEAT:
        limit = f"{LARGEST_REPEAT >> 20} MiB"
        raise Refusal(413, f"the context times the rows is past {limit}. Send fewer rows")
    return [context | row for row in rows]


def _require_shallow(row: Mapping[str, object], place: str) -> None:
    for column, value in row.items():
        if type(value) in _CONTAINERS and (fault := _fault(value, len(column), 2)):
            raise FtrlError(f"{place}, column {column[:60]!r}: {fault}")


def _fault(value: object, name_length: int, depth: int) -> str | None:
    """Say what is too deep or too long in a list or an object."""
    if depth > DEEPEST_ROW:
        return f"values are nested more than {DEEPEST_ROW} deep. Flatten them"
    if name_length > LONGEST_NAME:  # every value inside would get a copy of it
        return f"a nested name is longer than {LONGEST_NAME} characters. Shorten it"
    assert isinstance(value, _CONTAINERS)
    inside = value.items() if isinstance(value, dict) else (("", item) for item in value)
    for key, item in inside:
        nested = type(item) in _CONTAINERS
        if nested and (fault := _fault(item, name_length + 1 + len(key), depth + 1)):
            return fault
    return None


def _size(context: Row) -> int:
    return len(json.dumps(context))
