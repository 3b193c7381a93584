"""Charts, drawn by Matplotlib as inline SVG. Legends are HTML, so no user's text reaches it."""

import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ftrl.errors import needing
from ftrl.reporting.markup import Html, joined, tag

with needing("report"):
    import matplotlib.style
    from matplotlib import dates, ticker
    from matplotlib.figure import Figure

Series = Mapping[str, tuple[Any, Any]]  # by name: x and y

COLOURS = ["#2b6cb8", "#d9792b", "#2f9469", "#b04a8f", "#8a6d3b", "#18a0b8", "#c43d3d", "#7a62c9"]
_GREY, _GRID = "#6b7480", "#e3e6ea"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ftrl",  # the same chart always gives the same bytes
    "font.size": 9.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": _GRID,
    "lines.linewidth": 1.8,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left", "bottom")},
    **{f"{axis}tick.{size}.size": 0 for axis in "xy" for size in ("major", "minor")},
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _GREY),
}
_SUFFIXES = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")]


def _short(value: float, _place: Any = None) -> str:
    """Spell a tick.

    >>> _short(2.5e6), _short(1000.25), _short(-0.1)
    ('2.5M', '1000.25', '−0.1')
    """
    fitting = (f"{value / size:.6g}{end}" for size, end in _SUFFIXES if 1e15 > abs(value) >= size)
    plain = f"{value + 0.0:.6g}"
    return min(next(fitting, plain), plain, key=len).replace("-", "−")


def _percent(value: float, _place: Any = None) -> str:
    return f"{_short(100 * value)}%"


def chart(
    series: Series,
    x: str,
    y: str,
    reference: Series | None = None,
    *,
    log_x: bool = False,
    shape: str = "line",
    percent: bool = False,
    band: tuple[str, Any, Any, Any] | None = None,
) -> Html:
    """Draw series in colour, and a ``reference`` dashed in grey.

    ``shape`` is ``line``, ``dots`` (joined), or ``steps``, for which x has one entry more than y.
    A ``band`` is shaded: it has a name, x, and its lower and upper y. Its x may be dates.
    """
    with matplotlib.style.context(["default", _STYLE]):
        drawing = Figure(figsize=(4.1, 2.45), layout="constrained")
        axes, keys = drawing.subplots(), []
        for (name, (xs, ys)), colour in zip(series.items(), COLOURS, strict=False):
            if shape == "steps":
                axes.stairs(ys, xs, baseline=None, color=colour, linewidth=1.8)
            else:
                marker = "o" if shape == "dots" or np.size(xs) < 3 else None
                width = 1.8 if len(series) <= 3 and (shape == "dots" or not band) else 1.1
                axes.plot(xs, ys, color=colour, marker=marker, markersize=4, linewidth=width)
            keys.append(_key(name, f"solid {colour}"))
        for name, (xs, ys) in (reference or {}).items():
            marker = "o" if np.size(xs) < 2 else None
            axes.plot(xs, ys, "--", color=_GREY, marker=marker, linewidth=1.2, zorder=1)
            keys.append(_key(name, f"dashed {_GREY}"))
        if band:
            axes.fill_between(*band[1:], color=COLOURS[0], alpha=0.18, linewidth=0)
            keys.append(_key(band[0], f"solid {COLOURS[0]}40"))
        axes.set(xlabel=x, ylabel=y, xscale="log" if log_x else "linear")
        axes.xaxis.set(major_formatter=_short, minor_formatter=ticker.NullFormatter())
        axes.yaxis.set_major_formatter(_percent if percent else _short)
        axes.locator_params("y" if log_x else "both", nbins=5)
        if band and band[1].dtype.kind == "M":
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            axes.xaxis.set(
                major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator)
            )
        if log_x and np.ptp(np.log10(axes.get_xlim())) < 3:
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        text = io.StringIO()
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        drawing.savefig(text, format="svg", transparent=True, metadata=unsigned)
    picture = tag("div", _inline(text.getvalue()), role="img", aria_label=f"{y} by {x}")
    return tag("figure", tag("figcaption", joined(keys)), picture)


def _key(name: str, line: str) -> Html:
    return tag("span", tag("i", style=f"border-top:2px {line}"), tag("bdi", name[:60]))


def _inline(document: str) -> Html:
    """Make an SVG file part of a page: it takes the page's width, font and colours."""
    svg = re.sub(
        r'<svg [^>]*(viewBox="[^"]*")[^>]*>', r"<svg \1>", document[document.index("<svg") :]
    )
    svg = re.sub(r'<style.*?</style>| id="\w+_\d+"| id="matplotlib[^"]*"', "", svg, flags=re.S)
    svg = re.sub(r"font-family: [^;\"]*", "font-family: inherit", svg)
    return Html(svg.replace(_GREY, "var(--muted)").replace(_GRID, "var(--rule)"))
