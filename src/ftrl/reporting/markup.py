"""HTML from values. Whatever is not already `Html` is escaped, so users' text stays text."""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ftrl.reporting import numbers
from ftrl.reporting.numbers import is_number

LONGEST_TEXT = 120  # characters of a table's cell


class Html(str):
    """Markup that was made here."""


class Bar(NamedTuple):
    """A number in a table, to be drawn on one scale with the others."""

    value: float | None
    text: str | None = None  # to show in its place


def joined(parts: Iterable[Any]) -> Html:
    """Return the parts one after another, leaving out None."""
    kept = (part for part in parts if part is not None)
    return Html("".join(p if isinstance(p, Html) else html.escape(str(p)) for p in kept))


def tag(name: str, *contents: Any, **attributes: str) -> Html:
    """Return an element.

    >>> tag("p", "a<b", tag("b", "!"), class_="note")
    '<p class="note">a&lt;b<b>!</b></p>'
    """
    listed = "".join(
        f' {key.strip("_").replace("_", "-")}="{html.escape(value)}"'
        for key, value in attributes.items()
    )
    return Html(f"<{name}{listed}>{joined(contents)}</{name}>")


def figure(value: Any, digits: int = 4) -> str:
    """Spell a value as `numbers.figure` does, but with a true minus sign."""
    text = numbers.figure(value, digits)
    return text.replace("-", "−") if is_number(value) else text


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Html:
    """Return a table. Its styles are inline, as a notebook has no style sheet of ours."""
    rows = list(rows)
    bars = [cell.value for row in rows for cell in row if isinstance(cell, Bar)]
    finite = [0.0, *(value for value in bars if value and math.isfinite(value))]
    scale = min(finite), max(finite)
    columns = [_column(list(values), *scale) for values in zip(*rows, strict=True)]
    sides = [side for side, _ in columns]
    head = joined(tag("th", n, style=side) for n, side in zip(header, sides, strict=False))
    body = (tag("tr", *row) for row in zip(*(cells for _, cells in columns), strict=True))
    return tag("table", tag("thead", tag("tr", head)) if head else None, tag("tbody", *body))


def _column(values: list[Any], low: float, high: float) -> tuple[str, list[Html]]:
    if isinstance(values[0], Bar):
        bars = [Bar(bar.value, bar.text or figure(bar.value, 3)) for bar in values]
        letters = max(len(bar.text or "") for bar in bars)
        return "text-align:right", [_bar(bar, low, high, letters) for bar in bars]
    numeric = any(map(is_number, values)) and all(v is None or is_number(v) for v in values)
    side = "text-align:right;white-space:nowrap" if numeric else "text-align:left"
    texts = [figure(value) for value in values]
    side += "" if numeric else f";min-width:{min(max(map(len, texts)) + 2, 9)}ch"
    cut = (text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…" for text in texts)
    return side, [tag("td", tag("bdi", text), style=side) for text in cut]


def _bar(bar: Bar, low: float, high: float, letters: int) -> Html:
    size = bar.value if bar.value and math.isfinite(bar.value) else 0.0
    left, width = (100 * length / ((high - low) or 1) for length in (min(size, 0) - low, abs(size)))
    colour = "var(--second,#d9792b)" if size < 0 else "var(--first,#2b6cb8)"
    shape = f"margin-left:{left:.1f}%;width:{width:.1f}%;height:.75em;background:{colour}"
    track = tag("div", tag("div", style=shape), style="flex:1;min-width:2em")
    room = f"min-width:{letters + 0.5}ch;text-align:right;white-space:nowrap"
    number = tag("span", bar.text, style=room)
    row = tag("div", track, number, style="display:flex;align-items:center;gap:.3em")
    return tag("td", row, class_="bar", style="min-width:7em")
