"""A scan of dicts that reads their values in place, with no loop in Python.

Text is copied, and a number goes straight into its cell. Python is called only for a key that
is not the usual one at its place, and for a value or a record of an unusual type.
"""

import math
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl._native.compile import inline, loop_with_gil
from ftrl._native.cpython import (
    call,
    contents,
    dict_item,
    float_value,
    is_dict,
    list_item,
    next_item,
    release,
    type_of,
    utf8,
    whole_value,
)
from ftrl._native.intrinsics import copy_from, float_to_bits, prefetch_at
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.converting import AS_MIXED, AS_NUMBER, AS_TEXT, Wanted
from ftrl.io.cells.text import CONVERTED, PADDING, span
from ftrl.io.cells.tokens import LONGEST_WHOLE, number_token
from ftrl.io.cells.values import as_text
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.extras import NAME, NUMBER, ROW, VALUE

Record = Mapping[Any, Any]
Scanner = tuple[Ints, Ints, Ints]  # objects; the usual keys with their fields; each field's mode
Scratch = tuple[Bytes, Ints, Ints]  # for text and for extras, and how much of each is used

UNUSED = -1  # the field of a key that is known and not wanted
READ, NO_ROOM, NO_RECORD, _NESTED = 0, -1, -2, -3
_EXTRA = -2
_TEXT_OFFSET = sys.getsizeof("")  # about where the characters of a string start
_HUGE = 1e300  # an integer may be too large for a float
_MOST_REMEMBERED = 1 << 19  # keys
(
    _STR,
    _FLOAT,
    _NUMPY_FLOAT,
    _INT,
    _NUMPY_INT,
    _DICT,
    _NONE,
    _TRUE,
    _FALSE,
    _TRUE_TEXT,
    _FALSE_TEXT,
    _PRINT,
    _PLAIN_EXTRA,
    _FLATTEN,
    _KEYS,
    _FIND,
) = range(16)


def flat(record: Record) -> dict[Any, Any]:
    """Name nested values by their paths, as in ``user.age``."""
    result: dict[Any, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            result.update(flat({f"{key}.{inner}": item for inner, item in value.items()}))
        else:
            result[key] = value
    return result


def _printed(value: object) -> bytes:
    return as_text(value).encode(errors="replace")


def _plain_extra(value: Any) -> float | str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return _printed(value).decode()
    return float(min(max(value, -_HUGE), _HUGE) if isinstance(value, int) else value)


def _flattened(record: object) -> dict[Any, Any] | None:
    return flat(record) if isinstance(record, Mapping) else None


_OBJECTS = str, float, np.float64, int, np.int64, dict, None, True, False, "True", "False"


class Keys(dict[Any, int | str]):
    """The field of each key: a column's place, `UNUSED`, or for any other key its name.

    Letter case is passed over, unless ``seen`` has both spellings.
    """

    def __init__(self, names: Sequence[str], unused: Iterable[str], seen: Collection[str]) -> None:
        self._exact = dict.fromkeys(unused, UNUSED) | {name: i for i, name in enumerate(names)}
        self._loose = {name.casefold(): name for name in self._exact}
        self._seen = seen
        super().__init__(self._exact)

    def __missing__(self, key: Any) -> int | str:
        name = _printed(str(key).strip()).decode()
        column = name if name in self._exact else self._loose.get(name.casefold())
        field: int | str = name if column is None else self._exact[column]
        if column not in (None, name) and column in self._seen and name in self._seen:
            field = UNUSED
        if len(self) < _MOST_REMEMBERED:
            self[key] = field
        return field


class RecordReader:
    """What the kernels need to read the ``wanted`` columns of records like ``example``."""

    def __init__(self, wanted: Sequence[Wanted], keys: Keys, example: object) -> None:
        self.keys, self.fields = keys, np.array([keys[name] for name, _ in wanted], np.int64)
        self.modes = modes = np.array([mode for _, mode in wanted], np.int64)
        modes[self.fields[self.fields != np.arange(len(wanted))]] = AS_TEXT  # wanted twice
        order = list(example) if isinstance(example, Mapping) else []
        objects = *_OBJECTS, _printed, _plain_extra, _flattened, keys, keys.__getitem__
        self._alive = order, objects
        fields = map(keys.__getitem__, order)
        usual = [
            (0, 0) if type(f) is str else (id(k), f) for k, f in zip(order, fields, strict=True)
        ]
        self.scanner: Scanner = (
            np.array(list(map(id, objects))),
            np.array([*usual, (0, 0)], np.int64),
            modes,
        )


@inline
def _number(value: int, objects: Ints) -> float:
    """Return a value that is a number which its text would give too, or else infinity."""
    kind = type_of(value)
    if (kind == objects[_FLOAT]) | (kind == objects[_NUMPY_FLOAT]):
        real: float = float_value(value)
        return math.inf if abs(real) > LARGEST_NUMBER else real
    if (kind == objects[_INT]) | (kind == objects[_NUMPY_INT]):
        real = float(whole_value(value))
        return real if abs(real) < 10.0**LONGEST_WHOLE else math.inf
    return math.inf


@inline
def _write(value: int, objects: Ints, text: Bytes, used: Ints) -> int:
    """Add a value's text, and return its span or `NO_ROOM`."""
    if (value == objects[_TRUE]) | (value == objects[_FALSE]):
        value = objects[_TRUE_TEXT if value == objects[_TRUE] else _FALSE_TEXT]
    address, size = utf8(value) if type_of(value) == objects[_STR] else (0, 0)
    printed, start = 0, used[0]
    if address == 0:
        printed = call(objects[_PRINT], value)
        address, size = contents(printed)
    fits = start + size + PADDING <= len(text)
    if fits:
        copy_from(address, size, text, start)
        used[0] = start + size
    if printed:
        release(printed)
    return int(span(start, start + size)) if fits else NO_ROOM


@inline
def _add_extra(name: int, value: int, row: int, objects: Ints, room: Scratch) -> bool:
    """Note a key that is no column. Return whether there was room."""
    text, extras, used = room
    if used[1] == len(extras):
        return False
    number, written, plain = _number(value, objects), CONVERTED, 0
    if number == math.inf and type_of(value) != objects[_STR]:
        value = plain = call(objects[_PLAIN_EXTRA], value)
    if type_of(value) == objects[_STR]:
        written = _write(value, objects, text, used)
    elif plain:
        number = float_value(plain)
    if plain:
        release(plain)
    at, name = used[1], _write(name, objects, text, used)
    extras[at, ROW], extras[at, NAME], extras[at, VALUE] = row, name, written
    extras[at, NUMBER], used[1] = float_to_bits(number), at + 1
    return name != NO_ROOM and written != NO_ROOM


@inline
def _scan_items(
    record: int, row: int, scanner: Scanner, spans: Ints, cells: Ints, room: Scratch
) -> int:
    objects, usual, modes = scanner
    text, _, used = room
    for field in range(len(modes)):
        spans[u(row), u(field)] = 0
    position, key = 0, -1
    while key:  # the values may lie all over memory, so ask for them together
        position, key, value = next_item(record, position)
        prefetch_at(value), prefetch_at(value + _TEXT_OFFSET)
    position = count = 0
    while True:
        position, key, value = next_item(record, position)
        if key == 0:
            return READ
        field, name, found = usual[u(count), 1], 0, 0
        if key != usual[u(count), 0]:
            name = dict_item(objects[_KEYS], key)
            if name == 0:
                name = found = call(objects[_FIND], key)
            field = _EXTRA if type_of(name) == objects[_STR] else whole_value(name)
        count, status = min(count + 1, len(usual) - 1), READ
        if is_dict(value):
            status = _NESTED
        elif field == _EXTRA and value != objects[_NONE]:
            status = READ if _add_extra(name, value, row, objects, room) else NO_ROOM
        elif field >= 0 and value != objects[_NONE]:
            mode, number = modes[u(field)], _number(value, objects)
            if mode <= AS_MIXED and number != math.inf:
                cell = float_to_bits(number) if mode == AS_NUMBER else number_token(number)
                spans[u(row), u(field)], cells[u(row), u(field)] = CONVERTED, cell
            else:
                written = spans[u(row), u(field)] = _write(value, objects, text, used)
                status = min(written, READ)
        if found:
            release(found)
        if status != READ:
            return status


@inline
def scan_record(
    record: int, row: int, scanner: Scanner, spans: Ints, cells: Ints, room: Scratch
) -> int:
    """Read a record into a row, and return `READ` or what stood in the way."""
    objects, used = scanner[0], room[2]
    size, extras, flattened = used[0], used[1], 0
    while True:
        status = NO_RECORD if flattened else _NESTED
        if type_of(record) == objects[_DICT]:
            status = _scan_items(record, row, scanner, spans, cells, room)
        if status != READ:
            used[0], used[1] = size, extras
        if status != _NESTED or flattened:
            break
        record = flattened = call(objects[_FLATTEN], record)
    if flattened:
        release(flattened)
    return status


@loop_with_gil
def scan_records(
    records: int, row: int, scanner: Scanner, table: tuple[Ints, Ints], room: Scratch, strays: Flags
) -> int:
    """Read a list of records from ``row`` on, and return the row for which there is no room."""
    spans, cells = table
    while row < len(spans):
        status = scan_record(list_item(records, row), row, scanner, spans, cells, room)
        if status == NO_ROOM:
            break
        strays[row], row = status != READ, row + 1
    return row
