"""Text in any script: what each character is, and its form with no case.

That form is decomposed (NFKD), so the ways to encode an accent all agree. The tables take a few
milliseconds to build, so this module is imported only when it is needed.
"""

import unicodedata

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline

# GAP parts words. UNSPACED is a letter of a script that has no spaces. A SYMBOL is a word by
# itself, a MARK belongs to the character before it, and INVISIBLE ones are passed over.
GAP, LETTER, UNSPACED, SYMBOL, MARK, INVISIBLE = range(6)
MOST_GROWTH = 3  # bytes of the caseless form, for each byte of a character
_PLANE = 0x10000
_UNSPACED_SCRIPTS = [
    (0x0E00, 0x10A0),  # Thai, Lao, Tibetan, Myanmar
    (0x1780, 0x1800),  # Khmer
    (0x3005, 0x3100),  # kana
    (0x31F0, 0x3200),
    (0x3400, 0xA000),  # Chinese characters
    (0xF900, 0xFB00),
    (0xFF66, 0xFFA0),  # narrow kana
]


def _tables() -> tuple[Ints, Bytes]:
    """Return each character's place among the forms, their length and its kind; and the forms."""
    codes = np.arange(_PLANE, dtype="<u4")
    codes[0] = codes[0xD800:0xE000] = ord(" ")
    characters = codes.tobytes().decode("utf-32-le")
    categories = np.frombuffer("".join(map(unicodedata.category, characters)).encode(), "S2")
    major = categories.astype("S1")
    kinds = np.full(_PLANE, LETTER)
    for start, stop in _UNSPACED_SCRIPTS:
        kinds[start:stop] = UNSPACED
    kinds[np.isin(major, [b"P", b"S", b"Z"]) | (categories == b"Cc")] = GAP
    kinds[np.isin(categories, [b"Sc", b"So"]) & (codes >= 0x80)] = SYMBOL
    kinds[major == b"M"] = kinds[[0xFF9E, 0xFF9F]] = MARK
    kinds[categories == b"Cf"] = kinds[0xFE00:0xFE10] = INVISIBLE
    kinds[0x200B] = GAP  # a space of no width
    apart = np.c_[codes, np.zeros_like(codes)].tobytes().decode("utf-32-le")
    forms = np.frombuffer(unicodedata.normalize("NFKD", apart).casefold().encode(), np.uint8)
    stops = np.flatnonzero(forms == 0)
    starts = np.r_[0, stops[:-1] + 1]
    most = MOST_GROWTH * (1 + (codes >= 0x80) + (codes >= 0x800))
    lengths = np.where(stops - starts <= most, stops - starts, 0)  # 0: it stays as it is
    return (starts << 8 | lengths << 3 | kinds).astype(np.int32), forms


_CHARACTERS, _FORMS = _tables()


@inline
def character_at(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return the character at a position, and its length. A byte that is no UTF-8 is -1."""
    first = int(text[at])
    if first < 0x80:
        return first, 1
    length = 2 + (first >= 0xE0) + (first >= 0xF0)
    code = first & 0x7F >> length
    for i in range(1, length):
        if first < 0xC2 or at + i >= end or text[at + i] & 0xC0 != 0x80:
            return -1, 1
        code = code << 6 | text[at + i] & 0x3F
    return code, length


@inline
def kind_of(code: int) -> int:
    if 0 <= code < _PLANE:
        return int(_CHARACTERS[code] & 7)
    return SYMBOL if 0x1F000 <= code < 0x20000 else UNSPACED if code >> 17 == 1 else LETTER


@inline
def write_caseless(text: Bytes, at: int, end: int, out: Bytes, to: int) -> int:
    """Write the form of ``text[at:end]`` that has no case at ``to``, and return where it ends."""
    while at < end:
        code, length = character_at(text, at, end)
        entry = _CHARACTERS[code] if 0 <= code < _PLANE else 0
        size = entry >> 3 & 31
        for i in range(size if size else length):
            out[to + i] = _FORMS[(entry >> 8) + i] if size else text[at + i]
        at, to = at + length, to + (size if size else length)
    return to
