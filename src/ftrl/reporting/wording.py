"""What is said about a model, in the terminal and in a report alike."""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from ftrl.learners.registry import LEARNERS
from ftrl.reporting.numbers import cell, counted, digits_for, figure, signed

if TYPE_CHECKING:  # ``ftrl --help`` loads this module, and must not load the compiler
    from ftrl.model.core import Core
    from ftrl.model.inspecting.effects import Effect
    from ftrl.model.metrics import Summary

_LOSS_NAMES = {"logistic": "log loss", "softmax": "log loss", "poisson": "Poisson loss"}
_LOSS_NAMES |= {"squared": "RMSE", "huber": "Huber loss", "absolute": "MAE"}
_PREDICTED = {
    "squared": "the mean of an amount",
    "huber": "an amount, with little heed to outliers",
    "poisson": "the mean of a count",
    "hinge": "a margin, which is positive for {}",
    "logistic": "the probability of {}",
}
_FACTORS = {"logistic": "odds", "softmax": "odds", "poisson": "rate"}  # whose score is a logarithm
_LEAST_SHARE = 0.005
_LONGEST_NAME, _FEW_VALUES = 24, 24


class Figure(NamedTuple):
    name: str
    value: str
    beside: str = ""  # what to compare it with


def loss_title(name: str) -> str:
    return _LOSS_NAMES.get(name, f"{name} loss")


def loss_figure(name: str, loss: float | None) -> float | None:
    """Return a mean loss as it is shown: half a squared error becomes an RMSE."""
    return math.sqrt(2 * loss) if name == "squared" and loss is not None else loss


def quality(summary: "Summary") -> list[Figure]:
    """Return how good some predictions were, each figure beside what no model would get."""
    found, name = [], summary.loss_name

    def add(title: str, value: float | None, rival: float | None, who: str = "a constant") -> None:
        if value is not None:
            beside = "" if rival is None else f"{who}: {figure(rival)}"
            found.append(Figure(title, figure(value), beside))

    add("MAE", summary.mae, summary.naive_mae, f"the best naive forecast, {summary.naive}")
    losses = [loss_figure(name, loss) for loss in (summary.loss, summary.baseline_loss)]
    if name != "absolute":  # that is the MAE
        add(loss_title(name), losses[0], losses[1])
    if name != "squared":
        add("RMSE", summary.rmse, summary.baseline_rmse)
    add("AUC", summary.auc, 0.5, "chance")
    if summary.accuracy is not None:
        usual = summary.baseline_accuracy
        beside = "" if usual is None else f"the commonest class: {usual:.1%}"
        found.append(Figure("accuracy", f"{summary.accuracy:.1%}", beside))
    if summary.coverage is not None:
        wanted = f"labels inside their {100 * (summary.level or 0):g}% interval"
        found.append(Figure("coverage", f"{summary.coverage:.1%}", wanted))
    for level, share in (summary.below or {}).items():
        found.append(Figure(f"quantile {level}", f"{share:.1%}", "labels at or below it"))
    if summary.mean_label is not None:
        digits = digits_for(summary.mean_label, summary.baseline_rmse or summary.rmse or 1.0)
        beside = f"mean label: {figure(summary.mean_label, digits)}"
        found.append(Figure("mean prediction", figure(summary.mean_prediction, digits), beside))
    return found


def added_parts(core: "Core") -> str:
    """Return "trees", "factors", "trees and factors" or nothing."""
    added = core.state.describe_added()
    return " and ".join(name for name in ("trees", "factors") if added.get(name))


def with_additions(core: "Core") -> Figure | None:
    """Return how the trees and factors did on the rows that they were not fitted to.

    They come at the end of a first run. The figures of any later run already include them.
    """
    held, name = core.state.describe_added().get("held_out"), core.labels.loss.name
    if not (held and held["rows"] and added_parts(core)) or len(core.history) > 1:
        return None
    shown = {key: figure(loss_figure(name, held[key])) for key in ("after", "before", "constant")}
    beside = "without them: {before}; a constant: {constant}".format(**shown)
    if held["after"] >= held["before"]:  # the rows drift, and that flatters a learner that follows
        beside = f"a constant: {shown['constant']}"
    return Figure(loss_title(name), shown["after"], beside)


def held_out_rows(core: "Core") -> str:
    return counted(core.state.describe_added()["held_out"]["rows"], "held-out row")


def choices(core: "Core") -> list[tuple[str, str]]:
    """Return what was chosen for a model, or by its user: a name and a phrase for each."""
    settings, loss, added = core.settings, core.labels.loss, core.state.describe_added()
    positive = repr(_short(core.classes[0])) if core.classes else "1, true or yes"
    what = _PREDICTED.get(loss.name, "").format(positive)
    if loss.many_classes:
        what = f"the probability of each of {counted(len(core.classes), 'class', 'classes')}"
    elif loss.name == "quantile":
        what = f"the quantile{'s' * bool(settings.levels)} {figure(settings.quantile)}"
    found = [("loss", f"{loss.name}, to predict {what}")]
    if settings.learner.name != next(iter(LEARNERS)):  # the default
        found.append(("learner", settings.learner.name))
    if core.history and not core.history[-1].merged:
        shuffled = core.history[-1].shuffled or settings.shuffle
        passes = f", {settings.pass_count} passes" if settings.pass_count > 1 else ""
        found.append(("order", ("shuffled" if shuffled else "as the rows came") + passes))
    if crosses := _crosses(core):
        found.append(("crosses", crosses))
    trusted = added.get("trust", 1.0)
    fading = f"; later rows have faded them to {trusted:.0%}" if trusted < 0.95 else ""
    if added.get("trees") or settings.looks_again:
        trees = counted(added.get("trees", 0), "boosted tree")
        found.append(("trees", trees + fading if added.get("trees") else "none"))
    if added.get("factors"):
        found.append(("factors", f"for {' × '.join(map(_short, added['factors']))}{fading}"))
    return found


def _crosses(core: "Core") -> str:
    groups, crossed = core.vocabulary.groups, core.state.crossed()
    helps = dict.fromkeys(
        ((g.column, g.crossed.column) for g in core.crosses if g.crossed), math.inf
    )
    for (a, b), gain in zip(crossed.groups.tolist(), crossed.figures.get("help", ()), strict=False):
        first, second = sorted([groups[a].column, groups[b].column])
        helps[first, second] = helps.get((first, second), 0.0) + float(gain)
    if not helps:
        return "none" * core.settings.finds_crosses
    best = max(helps, key=helps.__getitem__)
    name = " × ".join(_short(column) or "(features)" for column in best)
    if len(helps) == 1:
        return name
    verb = "such as" if helps[best] == math.inf else "the most helpful is"
    return f"{len(helps):,} pairs of columns" + f"; {verb} {name}" * (helps[best] > 0)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def effect_unit(loss: str) -> str:
    """Return what an effect acts on."""
    return _FACTORS.get(loss, "margin" if loss == "hinge" else "prediction")


def change(loss: str, effect: float) -> str:
    """Spell an effect on the score: as a factor where the score is a logarithm.

    >>> change("logistic", 0.6931), change("squared", -41234.0)
    ('×2', '-41,200')
    """
    if loss in _FACTORS:
        return "×" + figure(math.exp(max(min(effect, 700.0), -700.0)), 3)
    return signed(effect, 3)


def direction(effect: "Effect", loss: str, classes: list[str]) -> str:
    """Say which way a column moves the prediction."""
    if effect.share < _LEAST_SHARE:
        return "hardly any effect" if effect.size else "no effect"
    if not effect.values or effect.explained < 0.05:
        return "differs from row to row"
    if loss == "softmax":
        phrase = _favours(effect, classes)
    elif effect.is_numeric:
        phrase = _shape(effect, loss)
    else:
        # Among many values, a rare one's extreme effect says less than a common one's.
        counts = effect.rows if len(effect.values) > _FEW_VALUES else [1] * len(effect.rows)
        telling = [size * abs(size) * n for size, n in zip(effect.effects, counts, strict=True)]
        ends = {_extreme(telling, max), _extreme(telling, min)}
        listed = sorted(((effect.effects[at], effect.values[at]) for at in ends), reverse=True)
        phrase = ", ".join(f"{_short(name)} {change(loss, size)}" for size, name in listed)
    is_joint = effect.is_numeric and effect.explained < 0.25
    return "depends on other columns" if is_joint else phrase


def _extreme(values: list[float], pick: Any) -> int:
    return values.index(pick(values))


def _number(effect: "Effect", at: int) -> str:
    spread = effect.values[-1] - effect.values[0]
    return cell(effect.values[at], digits_for(effect.values[at], spread, least=3))


def _shape(effect: "Effect", loss: str) -> str:
    curve = effect.effects
    high, low = _extreme(curve, max), _extreme(curve, min)
    span = curve[high] - curve[low]
    missing = f"missing {change(loss, effect.missing)}" if effect.missing is not None else ""
    if missing and abs(effect.missing) > 2 * span:
        return missing
    if not span:
        return "flat"

    def point(at: int) -> str:
        return f"{change(loss, curve[at])} at {_number(effect, at)}"

    rise = curve[-1] - curve[0]
    path = sum(abs(after - before) for before, after in pairwise(curve))
    if abs(rise) >= max(0.7 * span, path / 3):
        return f"{'rises' if rise > 0 else 'falls'}, from {point(0)} to {point(-1)}"
    return f"highest {point(high)}, lowest {point(low)}"


def _favours(effect: "Effect", classes: list[str]) -> str:
    def favoured(at: int) -> str:
        return _short(classes[_extreme(effect.effects[at], max)])

    if effect.is_numeric and favoured(0) == favoured(-1):
        return f"both ends favour {favoured(0)}"
    if effect.is_numeric:
        return f"low favours {favoured(0)}, high favours {favoured(-1)}"
    ranked = sorted(range(len(effect.values)), key=lambda at: -max(effect.effects[at]))
    return ", ".join(f"{_short(effect.values[at])} favours {favoured(at)}" for at in ranked[:2])


def effect_rows(core: "Core", effects: list["Effect"]) -> list[tuple[str, float, str]]:
    """Return each column's name, share and direction."""
    loss = core.labels.loss.name
    return [(e.column, e.share, direction(e, loss, core.classes)) for e in effects]
