"""A report's sections on which columns matter, and which way."""

import numpy as np

from ftrl.model.core import Core
from ftrl.model.effects import Effect
from ftrl.reporting import wording
from ftrl.reporting.charts import COLOURS, chart
from ftrl.reporting.markup import Bar, Html, table
from ftrl.reporting.page import section, some_of

_LISTED, _DRAWN, _VALUES = 12, 6, 10
_SCORES = {"odds": "log-odds", "rate": "log of the rate"}


def ranking(core: Core, effects: list[Effect]) -> Html:
    rows = wording.effect_rows(core, effects[:_LISTED])
    listed = ([name, Bar(share, f"{share:.0%}"), way] for name, share, way in rows)
    unit = wording.effect_unit(core.labels.loss.name)
    reading = (
        "A column's share is how far it moves the score on average, of all that the columns do."
        + some_of(_LISTED, len(effects), "columns")
    )
    shown = table(["column", "share", f"effect on the {unit}"], listed)
    return section("Which columns matter", reading, shown, whole=True)


def curves(core: Core, effects: list[Effect]) -> list[Html]:
    """Draw the most useful columns."""
    useful = [effect for effect in effects if effect.share >= 0.02 and len(effect.values) > 1]
    return [(_curve if e.is_numeric else _values)(core, e) for e in useful[:_DRAWN]]


def _reading(effect: Effect) -> str:
    reading = "Its mean effect, from that of a typical row."
    if effect.explained < 0.8:
        reading += f" This is {effect.explained:.0%} of what it does; the rest varies by row."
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
    if not many and all("=" in value and value.split("=")[1].isdigit() for value in effect.values):
        part, numbers = effect.values[0].split("=")[0], [v.split("=")[1] for v in effect.values]
        if len(numbers) > _VALUES and part in ("hour", "day", "month", "year"):
            y, series = f"effect on the {_SCORES.get(unit, unit)}", (list(map(int, numbers)), tops)
            drawn = chart({effect.column: series}, part, y, shape="dots")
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
