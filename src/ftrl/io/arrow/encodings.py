"""The encodings of Parquet's pages: Thrift headers, strings, and runs of packed integers.

Each kernel is given padded bytes that may be damaged, and returns -1 if they make no sense.
"""

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import choose, copy_from, load_word, signed
from ftrl._native.intrinsics import unsigned as u

FIELDS = 9  # of a header, and of each struct in it, that are kept
SPARE_CODES = 8  # may be written past the last
_WIDEST = 28  # bits of a code, so that two fit in one load
_STOP, _TRUE, _FALSE, _INT32, _INT64, _BINARY, _STRUCT = 0, 1, 2, 5, 6, 8, 12  # Thrift's types
_SHORT = 32  # bytes of a string that are copied with no call


@inline
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    """Return a number of 7 bits to a byte, and where it ends."""
    value = 0
    for shift in range(0, 70, 7):
        byte, at = signed(data[u(at)]), at + 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value, at


@loop
def read_header(data: Bytes, at: int, end: int, fields: Ints) -> int:
    """Read a page's header, and return where it ends.

    The two rows of ``fields`` get its own numbers and those of the struct in it, by their ids.
    One that is absent is -1.
    """
    for i in range(FIELDS):
        fields[0, i] = fields[1, i] = -1
    ids = depth = 0  # a byte for the latest field of each open struct
    while 0 <= at < end and 0 <= depth < 4:
        step, kind, value, at = data[at] >> 4, data[at] & 15, 0, at + 1
        if kind == _STOP:
            if depth == 0:
                return at
            ids, depth = ids >> 8, depth - 1
            continue
        ids += signed(step)
        if kind == _INT32 or kind == _INT64 or kind == _BINARY:  # noqa: SIM109
            value, at = _varint(data, at)
            at += min(value, end) if kind == _BINARY else 0
            if step == 0 or value < 0:
                return -1
        elif step == 0 or not (kind == _TRUE or kind == _FALSE or kind == _STRUCT):  # noqa: SIM109
            return -1
        if depth < 2 and ids & 0xFF < FIELDS:
            fields[depth, ids & 0xFF] = 1 if kind == _TRUE else value >> 1 ^ -(value & 1)
        if kind == _STRUCT:
            ids, depth = ids << 8, depth + 1
    return -1


@loop
def read_strings(data: Bytes, at: int, end: int, text: Bytes, edges: Ints) -> int:
    """Add strings that follow their lengths to ``text``, from ``edges[0]`` on. Count them."""
    count, used = 0, signed(edges[0])
    while at < end:
        size, at = load_word(data, at) & 0xFFFFFFFF, at + 4
        if at + size > end or count + 1 >= len(edges):
            return -1
        if size <= _SHORT:
            copy_from(signed(data.ctypes.data) + at, _SHORT, text, used)
        else:
            copy_from(signed(data.ctypes.data) + at, size, text, used)
        at, used, count = at + size, used + size, count + 1
        edges[u(count)] = used
    return count


@loop
def _unpack(data: Bytes, at: int, end: int, width: int, wanted: int, out: Ints) -> int:
    """Read so many integers of ``width`` bits, from runs that are repeated or packed."""
    done, mask = 0, (1 << width) - 1
    while done < wanted:
        header, at = _varint(data, at)
        if not 1 < header < 1 << 32:
            return -1
        count = min((header >> 1) * (8 if header & 1 else 1), wanted - done)
        size = (count if header & 1 else 1) * width + 7 >> 3
        if at + size > end:
            return -1
        if header & 1:
            for first in range(0, count, 8):
                for i in range(0, 8, 2):
                    pair = load_word(data, at + (first >> 3) * width + (i * width >> 3))
                    pair >>= i * width & 7
                    to = u(done + first + i)
                    out[to], out[to + u(1)] = pair & mask, pair >> width & mask
        else:
            value = load_word(data, at) & mask
            for i in range(count):
                out[u(done) + u(i)] = value
        at, done = at + size, done + count
    return done


@loop
def read_codes(
    data: Bytes, page: tuple[int, ...], is_coded: bool, places: tuple[int, ...], room: Ints
) -> int:
    """Fill the first row of ``room`` with the place of each row's value in the dictionary.

    ``page`` is where its levels start, where its values start, and its end. ``places`` is the first
    that it may use, the one past its last, and that of the null.
    """
    (levels, start, end), (first, past, null) = page, places
    codes, present, rows = room[0], room[1], room.shape[1] - SPARE_CODES
    count, outside = rows, 0
    if levels < start:
        if _unpack(data, levels, start, 1, rows, present) < 0:
            return -1
        count = 0
        for i in range(rows):
            count += present[i]
    if not is_coded:
        for i in range(count):
            codes[i] = first + i
    elif count and (
        data[start] > _WIDEST
        or _unpack(data, start + 1, end, signed(data[start]), count, codes) < 0
    ):
        return -1
    for i in range(count):
        outside |= past - 1 - codes[i]
    for row in range(rows - 1 if count < rows else -1, -1, -1):
        count -= present[u(row)]
        codes[u(row)] = choose(present[u(row)] != 0, codes[u(count)], null)
    return -1 if outside < 0 else rows
