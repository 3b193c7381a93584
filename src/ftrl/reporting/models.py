"""The report of a model."""

import contextlib
import os
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.explaining.regret import certificate
from ftrl.learners.abilities import Certifies
from ftrl.model.metrics import Summary
from ftrl.model.model import Model
from ftrl.model.settings import Settings
from ftrl.reporting.charts import chart
from ftrl.reporting.figures import weight_table
from ftrl.reporting.markup import Bar, Html, figure, table
from ftrl.reporting.page import Page, section, some_of

SHOWN = 14  # rows of a table
MOST_REPLAYED = 20_000_000  # rows; past this, regret is shown only as it stands at the end
_STRETCHES = 16


def page(model: Model, tested: Summary | None) -> Page:
    """Return the page. ``tested`` is how the model did on held-out rows."""
    if not model.core.started:
        raise FtrlError("the model has learned nothing, so there is nothing to report")
    found, curve = model.describe(SHOWN), _curve(model)
    summary, loss = tested or model.summary or Summary(), found["loss"]
    where = "on held-out rows" if tested else "in the latest run, each row before it was learned"
    label = f", predicting {model.settings.label}" if model.settings.label else ""
    lead = f"The {model.settings.learner.name} learner with the {loss} loss{label}."
    notes = list(tested.notes) if tested else []
    if summary.loss is None:
        notes.append("No scores are on record for this model. Give a labelled file to score it.")
    elif not summary.beats_constant:
        notes.append("This model does no better than a constant prediction.")
    if any(run.merged for run in model.core.history) and not model.settings.learner.exact:
        notes.append("It was merged from several models, which is approximate.")
    tiles = [
        ("Rows learned", found["rows"], f"{tested.rows:,} held out" if tested else ""),
        ("Features", found["features"], f"{found['nonzero']:,} not zero"),
        ("Loss", summary.loss, f"constant: {figure(summary.baseline_loss)}"),
        ("AUC", summary.auc, "chance: 0.5"),
        ("Accuracy", summary.accuracy if summary.auc is None else None, ""),
        ("RMSE", summary.rmse, ""),
        ("Mean prediction", summary.mean_prediction, f"observed: {figure(summary.mean_label)}"),
    ]
    sections = [
        _learning(curve, loss),
        _calibration(summary),
        _columns(found["columns"]),
        section(
            "Largest weights", "What a feature's value adds to the score.", weight_table(found)
        ),
        _drift(curve, found["columns"]),
        _regret(model),
        _settings(model, found),
    ]
    scored = "" if summary.loss is None else f" Scored {where}."
    return Page("Model report", lead + scored, tiles, sections, notes)


def _curve(model: Model) -> Array:
    """Return the rows scored, their total loss and the constant's, over all runs on record."""
    curves = [run.curve for run in model.core.history if run.curve]
    if model.summary and model.summary.curve and model.summary.curve not in curves[-1:]:
        curves.append(model.summary.curve)
    totals = np.zeros((1, 3))
    for curve in curves:
        points = np.array(curve, float)
        points[:, 1:] *= points[:, :1]
        totals = np.concatenate([totals, totals[-1] + points])
    return totals[1:]


def _learning(curve: Array, loss: str) -> Html | None:
    if not len(curve):
        return None
    rows, ours, constant = curve.T
    drawn = chart(
        {"model": (rows, ours / rows)},
        "rows",
        f"mean {loss} loss",
        {"best constant": (rows, constant / rows)},
        log_x=bool(rows[-1] > 20 * rows[0]),
    )
    return section("Learning curve", "The loss so far; each row was scored first.", drawn)


def _calibration(summary: Summary) -> Html | None:
    if not summary.calibration:
        return None
    _, predicted, observed = np.array(summary.calibration).T
    ends = [min(predicted.min(), observed.min()), max(predicted.max(), observed.max())]
    tenths = {"model": (predicted, observed)}
    drawn = chart(tenths, "predicted", "observed", {"perfect": (ends, ends)}, shape="dots")
    return section("Calibration", "A dot is a tenth of the rows, in order of prediction.", drawn)


def _learned(column: dict[str, Any], name: str) -> list[float]:
    return [view[name] for view in column["views"] if name in view]


def _columns(columns: list[dict[str, Any]]) -> Html:
    used = [column for column in columns if column["features"]]
    more = some_of(SHOWN, len(used), "columns")
    if not any(_learned(column, "help") for column in used):
        used.sort(key=lambda column: -column["features"])
        sizes = ([c["name"], c["role"], Bar(c["features"])] for c in used[:SHOWN])
        reading = "How each column was read, and how many weights it has."
        return section("Columns", reading + more, table(["column", "role", "features"], sizes))
    used.sort(key=lambda column: -sum(_learned(column, "help")))
    rows = (
        [c["name"], c["features"], _strength(c), Bar(round(sum(_learned(c, "help")), 5))]
        for c in used[:SHOWN]
    )
    reading = "Help is the log-likelihood gained on a row. Strength is the learned L2 penalty."
    return section(
        "Columns", reading + more, table(["column", "features", "strength", "help"], rows)
    )


def _strength(column: dict[str, Any]) -> float:
    """Return the strength of a column's most helpful view."""
    return float(f"{max(column['views'], key=lambda view: view['help'])['strength']:.2g}")


def _drift(curve: Array, columns: list[dict[str, Any]]) -> Html | None:
    parts, reading = [], []
    if len(curve):
        wanted = np.linspace(0, curve[-1, 0], _STRETCHES + 1)[1:]
        ends = np.vstack([np.zeros(3), curve[np.unique(curve[:, 0].searchsorted(wanted))]])
        _, ours, constant = np.diff(ends, axis=0).T
        if len(ours) > 2 and (constant > 0).all():
            saved = {"model": (ends[:, 0], 1 - ours / constant)}
            level = {"best constant": (ends[[0, -1], 0], [0, 0])}
            parts.append(chart(saved, "rows", "loss saved", level, shape="steps", percent=True))
            reading.append("The share of the constant's loss that was saved, stretch by stretch.")
    drifts = [(max(_learned(c, "drift"), default=0.0), c["name"]) for c in columns]
    if moving := sorted((pair for pair in drifts if pair[0] > 0), reverse=True)[:5]:
        parts.append(table(["column", "drift"], ([name, Bar(size)] for size, name in moving)))
        reading.append("A column's drift is how far a weight wanders in 1,000 uses.")
    return section("Drift", " ".join(reading), *parts) if parts else None


def _regret(model: Model) -> Html | None:
    if not isinstance(model.settings.learner, Certifies):
        return None
    try:
        found = certificate(model)
    except FtrlError as error:
        return section("Regret", f"No certificate: {error}.")
    with contextlib.suppress(FtrlError):  # the training files may be gone
        found = certificate(model, curve=model.rows <= MOST_REPLAYED)
    reading = f"Total loss beyond that of {found.against}, had they been known from the start."
    totals = {"regret": found.regret, "linear regret": found.linear_regret, "bound": found.bound}
    listed = table([], ([name, Bar(total)] for name, total in totals.items() if total is not None))
    if not found.curve:
        return section("Regret", f"{reading} It is at most the linear regret.", listed)
    rows, linear, bound = np.array(found.curve).T[:3]
    drawn = chart({"linear regret": (rows, linear)}, "rows", "loss", {"bound": (rows, bound)})
    return section("Regret", reading, drawn, listed)


def _settings(model: Model, found: dict[str, Any]) -> Html:
    """List the learner's settings, and the others where they are not the defaults."""
    own, usual = vars(model.settings.learner), Settings(model.settings.learner).options()
    rows = [
        [name.replace("_", "-"), figure(value)]
        for name, value in found["settings"].items()
        if name == "learner" or name in own or value != usual[name]
    ]
    rows += [["classes", figure(found["classes"])]] if found["classes"] else []
    files = list(dict.fromkeys(found["files"]))
    rows += [["file", os.path.basename(path)] for path in files[-5:]]
    reading = "What it was trained with." + some_of(5, len(files), "files")
    return section("Settings", reading, table([], rows))
