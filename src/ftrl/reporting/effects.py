"""A report's sections on which columns matter, and which way."""

import re

import numpy as np

from ftrl.model.core import Core
from ftrl.model.inspecting.effects import Effect
from ftrl.reporting import wording
from ftrl.reporting.charts import COLOURS, chart
from ftrl.reporting.markup import Bar, Html, table
from ftrl.reporting.page import section, some_of

_LISTED, _DRAWN, _VALUES = 12, 6, 10
_CALENDAR = re.compile(r"(hour|day|month|year)=(\d+)")
_SCORES = {"odds": "log-odds", "rate": "log of the rate"}


def ranking(core: Core, effects: list[Effect]) -> Html:
    rows = wording.effect_rows(core, effects[:_LISTED])
    listed = ([name, Bar(share, f"{share:.0%}"), way] for name, share, way in rows)
    unit = wording.effect_unit(core.labels.loss.name)
    reading = (
        "A column's share compares how far it moves the predictions with how far all of them do."
        + some_of(_LISTED, len(effects), "columns")
    )
    shown = table(["column", "share", f"effect on the {unit}"], listed)
    return section("Which columns matter", reading, shown, whole=True)


def curves(core: Core, effects: list[Effect]) -> list[Html]:
    """Draw the most useful columns."""
    useful = [effect for effect in effects if effect.share >= 0.02 and len(effect.values) > 1]
    return [
        _curve(core, effect)
        if effect.is_numeric and len(effect.values) > 2
        else _values(core, effect)
        for effect in useful[:_DRAWN]
    ]


def _reading(effect: Effect) -> str:
    reading = "How its value moves the prediction on average, compared with a typical row."
    if effect.explained < 0.8:
        reading += (
            f" This shows {effect.explained:.0%} of its effect. The rest differs from row to row."
        )
    return reading


def _curve(core: Core, effect: Effect) -> Html:
    loss, sizes, xs = core.labels.loss.name, np.array(effect.effects), np.array(effect.values)
    series = {effect.column: (xs, sizes)}
    if sizes.ndim > 1:
        moved = np.argsort(-np.ptp(sizes, axis=0), kind="stable")[: len(COLOURS) // 2]
        series = {core.classes[k]: (xs, sizes[:, k]) for k in moved}
    missing = None
    if isinstance(effect.missing, float):
        missing = {"when missing": (xs[[0, -1]], [effect.missing] * 2)}
    unit = wording.effect_unit(loss)
    is_skewed = bool(xs[0] > 0 and xs[-1] > 30 * xs[0] and xs[-1] > 4 * np.median(xs))
    y = f"effect on the {_SCORES.get(unit, unit)}"
    drawn = chart(series, "value", y, missing, shape="dots", log_x=is_skewed)
    return section(effect.column[:60], _reading(effect), drawn)


def _values(core: Core, effect: Effect) -> Html:
    loss, sizes = core.labels.loss.name, np.array(effect.effects).reshape(len(effect.values), -1)
    many, unit = loss == "softmax", wording.effect_unit(loss)
    tops = sizes.max(axis=1)
    parts = [found for value in effect.values if (found := _CALENDAR.fullmatch(str(value)))]
    if not many and len(parts) == len(tops) > _VALUES:
        series = {effect.column: ([int(found[2]) for found in parts], tops)}
        drawn = chart(series, parts[0][1], f"effect on the {_SCORES.get(unit, unit)}", shape="dots")
        return section(effect.column[:60], _reading(effect), drawn)
    shown = np.sort(np.argsort(-np.square(tops) * effect.rows, kind="stable")[:_VALUES])
    rows = (
        [
            effect.values[at],
            *([core.classes[sizes[at].argmax()]] if many else []),
            Bar(float(tops[at]), wording.change(loss, tops[at])),
        ]
        for at in shown
    )
    reading = _reading(effect) + " These are its most telling values." * (len(tops) > _VALUES)
    return section(effect.column[:60], reading, table(["value", *["favours"] * many, unit], rows))
