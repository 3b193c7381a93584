"""A scan of dicts that reads their values in place, with no loop in Python.

Text is copied, and a number goes straight into its cell. Python is called only for a key that
is not the usual one at its place, and for a value or a record of an unusual type.
"""

import math
import sys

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
from ftrl.io.cells.converting import AS_MIXED, AS_NUMBER, EXACT_IN_A_FLOAT, LONG
from ftrl.io.cells.extras import ITEM, KEY, NAME, NUMBER, ORIGIN, ROW, VALUE
from ftrl.io.cells.text import CONVERTED, PADDING, span
from ftrl.io.cells.tokens import number_token
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records import keys as at
from ftrl.io.records.keys import LOOSE, UNUSED, Scanner

Scratch = tuple[Bytes, Ints, Ints]  # for text and for extras; how much of each is used, and doubts
# Flags: an id came as a float too short for it; a key in another case held 1.
LOST_DIGITS, LOOSE_FLAG = 1, 2
READ, NO_ROOM, NO_RECORD, _NESTED = 0, -1, -2, -3
_EXTRA = -2
_FEW_FIELDS = 16
_TEXT_OFFSET = sys.getsizeof("")  # about where the characters of a string start


@inline
def _number(value: int, objects: Ints) -> float:
    """Return a value that is a number which its text would give too, or else infinity."""
    kind = type_of(value)
    if (kind == objects[at.FLOAT]) | (kind == objects[at.NUMPY_FLOAT]):
        real: float = float_value(value)
        return math.inf if abs(real) > LARGEST_NUMBER else real
    if (kind == objects[at.INT]) | (kind == objects[at.NUMPY_INT]):
        real = float(whole_value(value))
        return real if abs(real) < LONG else math.inf
    return math.inf


@inline
def _write(value: int, objects: Ints, text: Bytes, used: Ints) -> int:
    """Add a value's text, and return its span or `NO_ROOM`."""
    if (value == objects[at.TRUE]) | (value == objects[at.FALSE]):
        value = objects[at.TRUE_TEXT if value == objects[at.TRUE] else at.FALSE_TEXT]
    address, size = utf8(value) if type_of(value) == objects[at.STR] else (0, 0)
    printed, start = 0, used[0]
    if address == 0:
        printed = call(objects[at.PRINT], value)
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
    number = math.inf if type_of(value) == objects[at.STR] else _number(value, objects)
    is_number = number != math.inf or type_of(value) == objects[at.FLOAT]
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
    if type_of(value) != objects[at.STR] and _number(value, objects) == math.inf:
        value = plain = call(objects[at.PLAIN_EXTRA], value)
    is_list, fits, count = type_of(value) == objects[at.LIST], name != NO_ROOM, 0
    while fits:
        item = list_item(value, count) if is_list else objects[at.NONE] if count else value
        if item == objects[at.NONE]:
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
    if kind == objects[at.FLOAT32]:
        return bool(2.0**24 < abs(float_value(value)) < math.inf)
    is_float = (kind == objects[at.FLOAT]) | (kind == objects[at.NUMPY_FLOAT])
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
        usual[u(last), at.POSITION] = position
        position, key, usual[u(last), at.VALUE] = _next_asked_for(record, position)
        if key == 0 or key != usual[u(last), at.KEY]:
            break
        last += 1
    count, edge = 0, used[0]
    while count < last:
        field, value = usual[u(count), at.FIELD], usual[u(count), at.VALUE]
        if not 0 <= field < LOOSE:
            if field != UNUSED or is_dict(value):
                break
        elif type_of(value) == objects[at.STR]:
            address, size = utf8(value)
            if address == 0 or edge + size + PADDING > len(text):
                break
            copy_from(address, size, text, edge)
            spans[u(field)], edge = span(edge, edge + size), edge + size
        elif not (
            value == objects[at.NONE]
            or _put_number(_number(value, objects), modes[u(field)], field, spans, cells)
        ):
            break
        count += 1
    used[0] = edge
    return -1 if key == 0 and count == last else usual[u(count), at.POSITION], count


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
        field, name, found = usual[u(count), at.FIELD], 0, 0
        if key != usual[u(count), at.KEY]:
            name = dict_item(objects[at.KEYS], key)
            if name == 0:
                name = found = call(objects[at.FIND], key)
            field = _EXTRA if type_of(name) == objects[at.STR] else whole_value(name)
        count, status = min(count + 1, len(usual) - 1), READ
        if type_of(value) != objects[at.STR] and is_dict(value):
            status = _NESTED
        elif field == _EXTRA and value != objects[at.NONE]:
            status = READ if _add_extra(name, value, row, objects, room) else NO_ROOM
        elif field >= 0 and value != objects[at.NONE]:
            number = _number(value, objects)
            is_taken = field >= LOOSE and spans[u(field - LOOSE)] != 0
            if field >= LOOSE:
                field -= LOOSE
                used[2] |= LOOSE_FLAG * ((number == 1) | (value == objects[at.TRUE]))
            if not (is_taken or _put_number(number, modes[u(field)], field, spans, cells)):
                is_text = type_of(value) == objects[at.STR]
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
        if type_of(record) == objects[at.DICT]:
            status = _scan_items(record, row, scanner, spans[u(row)], cells[u(row)], room)
        if status != READ:
            used[0], used[1] = size, extras
        if status != _NESTED or flattened:
            break
        record = flattened = call(objects[at.FLATTEN], record)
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
