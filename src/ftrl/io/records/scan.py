"""A scan of dicts that reads their values in place, with no loop in Python.

Text is copied, and a number goes straight into its cell. Python is called only for a key that
is not the usual one at its place, and for a value or a record of an unusual type.
"""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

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
from ftrl.io.cells.converting import AS_MIXED, AS_NUMBER, AS_TEXT, EXACT_IN_A_FLOAT, LONG, Wanted
from ftrl.io.cells.extras import ITEM, KEY, NAME, NUMBER, ORIGIN, ROW, VALUE
from ftrl.io.cells.text import CONVERTED, PADDING, span
from ftrl.io.cells.tokens import number_token
from ftrl.io.cells.values import as_bytes, listed
from ftrl.io.limits import LARGEST_NUMBER

Record = Mapping[Any, Any]
KeyTest = Callable[[str, str], bool]  # of a key, and the column that it equals but for case
Scratch = tuple[Bytes, Ints, Ints]  # for text and for extras; how much of each is used, and doubts

LOOSE = 1 << 32  # added to the field of a key that names its column in another case
# Flags: an id came as a float too short for it; a key in another case held 1.
LOST_DIGITS, LOOSE_FLAG = 1, 2
UNUSED = -1  # the field of a key that is known and not wanted
READ, NO_ROOM, NO_RECORD, _NESTED = 0, -1, -2, -3
_EXTRA = -2
_FEW_FIELDS = 16
_KEY, _FIELD, _POSITION, _VALUE = range(4)  # of a usual key; the last two are room to work in
_TEXT_OFFSET = sys.getsizeof("")  # about where the characters of a string start
_HUGE = 1e300  # an integer may be too large for a float
_MOST_REMEMBERED = 1 << 19  # keys
(
    _STR,
    _FLOAT,
    _NUMPY_FLOAT,
    _INT,
    _NUMPY_INT,
    _FLOAT32,
    _LIST,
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
) = range(18)


class Scanner(NamedTuple):
    objects: Ints  # the addresses of the Python objects above
    usual: Ints  # the keys that are expected, in order, each with its field
    modes: Ints  # by field, like the next two
    ids: Flags
    lost: Flags  # set once an id was a float too short for it


def flat(record: Record) -> dict[Any, Any]:
    """Name nested values by their paths, as in ``user.age``."""
    result: dict[Any, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            result.update(flat({f"{key}.{inner}": item for inner, item in value.items()}))
        else:
            result[key] = value
    return result


def _printed_as_list(value: object) -> bytes:
    return as_bytes(listed(value))


def _plain_extra(value: Any) -> float | bytes:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, Real):
        return as_bytes(value)
    return float(min(max(value, -_HUGE), _HUGE) if isinstance(value, int) else value)


def _extra_or_items(value: Any) -> float | bytes | list[bytes | None]:
    """Like `_plain_extra`, but a list gives its items and then None."""
    if not isinstance(items := listed(value), list):
        return _plain_extra(value)
    whole = (int(item) if isinstance(item, float) and item % 1 == 0 else item for item in items)
    return [*(as_bytes(item) for item in whole if item is not None and item == item), None]


def _flattened(record: object) -> dict[Any, Any] | None:
    return flat(record) if isinstance(record, Mapping) else None


_TYPES = str, float, np.float64, int, np.int64, np.float32, list, dict
_OBJECTS = *_TYPES, None, True, False, "True", "False"


class Keys(dict[Any, int | str]):
    """The field of each key: a column's place, `UNUSED`, or for any other key its name.

    Letter case is passed over, unless the key ``stands_alone``. Of two spellings in one record, the
    column's own counts.
    """

    def __init__(
        self,
        names: Sequence[str],
        unused: Iterable[str],
        stands_alone: KeyTest | None = None,
    ) -> None:
        self.apart: list[str] = []  # the keys that have stood alone
        self._stands_alone = stands_alone
        self._exact = dict.fromkeys(unused, UNUSED) | {name: i for i, name in enumerate(names)}
        self._loose = {name.casefold(): name for name in self._exact}
        super().__init__(self._exact)

    def __missing__(self, key: Any) -> int | str:
        name = as_bytes(str(key).strip()).decode()
        column = name if name in self._exact else self._loose.get(name.casefold())
        field: int | str = name if column is None else self._exact[column]
        if column is not None and column != name and isinstance(field, int) and field != UNUSED:
            if self._stands_alone and self._stands_alone(name, column):
                field = name
                self.apart.append(name)
            else:
                field += LOOSE
        if len(self) < _MOST_REMEMBERED:
            self[key] = field
        return field


class RecordReader:
    """What the kernels need to read the ``wanted`` columns of records like ``example``.

    With ``splits_lists``, each item of a list under a key that is no column is an extra.
    """

    def __init__(
        self, wanted: Sequence[Wanted], keys: Keys, example: object, splits_lists: bool
    ) -> None:
        self.keys, self.fields = keys, np.array([keys[c.name] for c in wanted], np.int64)
        self.modes = modes = np.array([column.mode for column in wanted], np.int64)
        modes[self.fields[self.fields != np.arange(len(wanted))]] = AS_TEXT  # wanted twice
        order = list(example) if isinstance(example, Mapping) else []
        printed = _printed_as_list if any(column.canonical for column in wanted) else as_bytes
        extra = _extra_or_items if splits_lists else _plain_extra
        objects = *_OBJECTS, printed, extra, _flattened, keys, keys.__getitem__
        self._alive = order, objects
        fields = map(keys.__getitem__, order)
        usual = [
            (0, 0, 0, 0) if type(f) is str else (id(k), f, 0, 0)
            for k, f in zip(order, fields, strict=True)
        ]
        self.scanner = Scanner(
            np.array(list(map(id, objects))),
            np.array([*usual, (0, 0, 0, 0)], np.int64),
            modes,
            np.array([column.ids for column in wanted], bool),
            np.zeros(len(wanted), bool),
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
        return real if abs(real) < LONG else math.inf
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
def _note_extra(
    name: int, value: int, place: tuple[int, int], objects: Ints, room: Scratch
) -> bool:
    """Add an extra, if there is room. ``name`` is a span, and ``place`` a row and an origin."""
    text, extras, used = room
    if used[1] == len(extras):
        return False
    number = math.inf if type_of(value) == objects[_STR] else _number(value, objects)
    is_number = number != math.inf or type_of(value) == objects[_FLOAT]
    written = CONVERTED if is_number else _write(value, objects, text, used)
    extra, used[1] = extras[used[1]], used[1] + 1
    extra[ROW], extra[ORIGIN] = place
    extra[NAME], extra[VALUE] = name, written
    extra[NUMBER] = float_to_bits(
        float_value(value) if is_number and number == math.inf else number
    )
    return written != NO_ROOM


@inline
def _add_extra(key: int, value: int, row: int, objects: Ints, room: Scratch) -> bool:
    """Note a key that is no column. Return whether there was room."""
    name, plain = _write(key, objects, room[0], room[2]), 0
    if type_of(value) != objects[_STR] and _number(value, objects) == math.inf:
        value = plain = call(objects[_PLAIN_EXTRA], value)
    is_list, fits, count = type_of(value) == objects[_LIST], name != NO_ROOM, 0
    while fits:
        item = list_item(value, count) if is_list else objects[_NONE] if count else value
        if item == objects[_NONE]:
            break
        fits, count = (
            _note_extra(name, item, (row, ITEM if is_list else KEY), objects, room),
            count + 1,
        )
    if plain:
        release(plain)
    return fits


@inline
def _has_lost_digits(value: int, objects: Ints) -> bool:
    """Whether a value is a float so large that it cannot hold every whole number."""
    kind = type_of(value)
    if kind == objects[_FLOAT32]:
        return bool(2.0**24 < abs(float_value(value)) < math.inf)
    is_float = (kind == objects[_FLOAT]) | (kind == objects[_NUMPY_FLOAT])
    return bool(is_float and EXACT_IN_A_FLOAT < abs(float_value(value)) < math.inf)


@inline
def _put_number(number: float, mode: int, field: int, spans: Ints, cells: Ints) -> bool:
    """Put a `_number` straight into its cell, unless it must be read as text. Return whether."""
    if mode > AS_MIXED or abs(number) >= LONG:
        return False
    spans[u(field)] = CONVERTED
    cells[u(field)] = float_to_bits(number) if mode == AS_NUMBER else number_token(number)
    return True


@inline
def _next_asked_for(record: int, position: int) -> tuple[int, int, int]:
    """Return the `next_item`, and start loading its value: they may lie all over memory."""
    position, key, value = next_item(record, position)
    prefetch_at(value), prefetch_at(value + _TEXT_OFFSET)
    return position, key, value


@inline
def _scan_usual(
    record: int, scanner: Scanner, spans: Ints, cells: Ints, room: Scratch
) -> tuple[int, int]:
    """Read the first items, while their keys are the usual ones and hold text, numbers or None.

    Return the position of the next item, or -1 if there is none, and how many came before it.
    No Python runs here, so the values last from the first loop to the second.
    """
    (objects, usual, modes, _, _), (text, _, used) = scanner, room
    position = last = 0
    while True:
        usual[u(last), _POSITION] = position
        position, key, usual[u(last), _VALUE] = _next_asked_for(record, position)
        if key == 0 or key != usual[u(last), _KEY]:
            break
        last += 1
    count, edge = 0, used[0]
    while count < last:
        field, value = usual[u(count), _FIELD], usual[u(count), _VALUE]
        if not 0 <= field < LOOSE:
            if field != UNUSED or is_dict(value):
                break
        elif type_of(value) == objects[_STR]:
            address, size = utf8(value)
            if address == 0 or edge + size + PADDING > len(text):
                break
            copy_from(address, size, text, edge)
            spans[u(field)], edge = span(edge, edge + size), edge + size
        elif not (
            value == objects[_NONE]
            or _put_number(_number(value, objects), modes[u(field)], field, spans, cells)
        ):
            break
        count += 1
    used[0] = edge
    return -1 if key == 0 and count == last else usual[u(count), _POSITION], count


@inline
def _scan_items(
    record: int, row: int, scanner: Scanner, spans: Ints, cells: Ints, room: Scratch
) -> int:
    """``spans`` and ``cells`` are those of the row."""
    (objects, usual, modes, ids, lost), (text, _, used) = scanner, room
    for field in range(len(modes)):
        spans[u(field)] = 0
    position, count = _scan_usual(record, scanner, spans, cells, room)
    if position < 0:
        return READ
    ahead, key = position, -1 if len(modes) > count + _FEW_FIELDS else 0
    while key:
        ahead, key, _ = _next_asked_for(record, ahead)
    while True:
        position, key, value = next_item(record, position)
        if key == 0:
            return READ
        field, name, found = usual[u(count), _FIELD], 0, 0
        if key != usual[u(count), _KEY]:
            name = dict_item(objects[_KEYS], key)
            if name == 0:
                name = found = call(objects[_FIND], key)
            field = _EXTRA if type_of(name) == objects[_STR] else whole_value(name)
        count, status = min(count + 1, len(usual) - 1), READ
        if type_of(value) != objects[_STR] and is_dict(value):
            status = _NESTED
        elif field == _EXTRA and value != objects[_NONE]:
            status = READ if _add_extra(name, value, row, objects, room) else NO_ROOM
        elif field >= 0 and value != objects[_NONE]:
            number = _number(value, objects)
            is_taken = field >= LOOSE and spans[u(field - LOOSE)] != 0
            if field >= LOOSE:
                field -= LOOSE
                used[2] |= LOOSE_FLAG * ((number == 1) | (value == objects[_TRUE]))
            if not (is_taken or _put_number(number, modes[u(field)], field, spans, cells)):
                is_text = type_of(value) == objects[_STR]
                if not is_text and ids[u(field)] and _has_lost_digits(value, objects):
                    lost[u(field)], used[2] = True, used[2] | LOST_DIGITS
                written = spans[u(field)] = _write(value, objects, text, used)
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
    objects, used = scanner.objects, room[2]
    size, extras, flattened = used[0], used[1], 0
    while True:
        status = NO_RECORD if flattened else _NESTED
        if type_of(record) == objects[_DICT]:
            status = _scan_items(record, row, scanner, spans[u(row)], cells[u(row)], room)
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
    records: int,
    row: int,
    scanner: Scanner,
    table: tuple[Ints, Ints],
    room: Scratch,
    malformed: Flags,
) -> int:
    """Read a list of records from ``row`` on, and return the row for which there is no room."""
    spans, cells = table
    while row < len(spans):
        status = scan_record(list_item(records, row), row, scanner, spans, cells, room)
        if status == NO_ROOM:
            break
        malformed[row], row = status != READ, row + 1
    return row
