"""Comparing the output that the manual shows with what the examples really print.

In a shown block, a line of ``...`` stands for any lines. Spacing and times do not matter, and a
number may differ by 3%, or by one in its last digit, as it may on another processor.
"""

import math
import re
from difflib import SequenceMatcher

_NUMBER = re.compile(r"(\d[\d,]*(?:\.\d+)?)")
_TIME = re.compile(r"[\d.]+ s\b")


def _same_number(shown, real):
    one, other = (float(text.replace(",", "")) for text in (shown, real))
    last_digit = 10.0 ** -len(shown.partition(".")[2])
    return math.isclose(one, other, rel_tol=0.03, abs_tol=1.01 * last_digit * (one > 0))


def _same_line(shown, real):
    lines = (" ".join(_TIME.sub("", line).split()) for line in (shown, real))
    ours, theirs = (_NUMBER.split(re.sub(r",(?!\d{3}\b)", ";", line)) for line in lines)
    return ours[::2] == theirs[::2] and all(map(_same_number, ours[1::2], theirs[1::2]))


def _pieces(shown):
    return [piece.splitlines() for piece in re.split(r"(?m)^\.\.\.\n", shown)]


def shows(shown, printed):
    lines, (first, *others) = printed.rstrip().splitlines(), _pieces(shown)

    def is_at(piece, start):
        there = lines[start : start + len(piece)]
        return len(there) == len(piece) and all(map(_same_line, piece, there))

    at = len(first)
    for piece in others:
        found = (start for start in range(at, len(lines) + 1) if is_at(piece, start))
        at = next(found, len(lines) + 1) + len(piece)
    ends_right = at <= len(lines) if shown.endswith("...\n") else at == len(lines)
    return is_at(first, 0) and ends_right


def _words(text):
    return re.findall(r"[^\W\d]+|\n", text)


def brought_up_to_date(shown, printed):
    """Return the real lines that are most like those shown. A time stays, as a test may compile."""
    times = iter(_TIME.findall(shown))
    printed = _TIME.sub(lambda real: next(times, real[0]), printed)
    lines, pieces = printed.rstrip().splitlines(), _pieces(shown)

    def most_like(piece):
        windows = ["\n".join(lines[i : i + len(piece)]) for i in range(len(lines))]
        wanted = _words("\n".join(piece))
        return max(windows, key=lambda text: SequenceMatcher(None, wanted, _words(text)).ratio())

    if len(pieces) == 1:
        return "\n".join(lines) + "\n"
    return "...\n".join(most_like(piece) + "\n" if piece else "" for piece in pieces)
