"""The report of a model."""

import contextlib
import os
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.explaining.regret import certificate
from ftrl.learners.abilities import Certifies
from ftrl.model.inspecting.effects import recorded
from ftrl.model.metrics import Summary
from ftrl.model.model import Model
from ftrl.model.settings import Settings
from ftrl.reporting import effects, outcomes, wording
from ftrl.reporting.charts import chart
from ftrl.reporting.figures import weight_table
from ftrl.reporting.markup import Bar, Html, figure, table
from ftrl.reporting.numbers import counted
from ftrl.reporting.page import Page, section, some_of

SHOWN = 14  # rows of a table
MOST_REPLAYED = 20_000_000  # rows; past this, regret is shown only as it stands at the end
_STRETCHES = 16


def page(model: Model, tested: Summary | None) -> Page:
    """Return the page. ``tested`` is how the model did on held-out rows."""
    if not (core := model.core).started:
        raise FtrlError("the model has learned nothing, so there is nothing to report")
    found, curve, listed = model.describe(SHOWN), _curve(model), recorded(core)
    summary, parts = tested or model.summary or Summary(), wording.added_parts(core)
    label = "".join(f" of {name}" for name in core.schema.named("label"))
    lead = f"A model{label} from {counted(found['rows'], 'row')}."
    tiles: list[tuple[str, Any, str]] = [
        (name[0].upper() + name[1:], value, beside)
        for name, value, beside in wording.quality(summary)
    ]
    if tested:
        lead += f" It is scored on {counted(tested.rows, 'held-out row')}."
    elif summary.loss is not None:
        lead += " Each row of the latest run was scored, and then learned."
        if added := wording.with_additions(core):
            lead += (
                f" Its {parts} were added afterwards. Only the first figure includes them, and "
                f"is for {wording.held_out_rows(core)}."
            )
            tiles.insert(0, (f"{tiles[0][0]} with {parts}", added.value, added.beside))
    notes = list(tested.notes) if tested else []
    if summary.loss is None:
        notes.append("No scores are on record for this model. Give a labelled file to score it.")
    elif not summary.beats_constant:
        notes.append("This model does no better than a constant prediction.")
    if any(run.merged for run in core.history) and not model.settings.learner.exact:
        notes.append("It was merged from several models, which is approximate.")
    shows_weights = not (listed and model.settings.learner.spreads_columns)
    is_shuffled = model.settings.shuffle or any(run.shuffled for run in core.history)
    in_time = bool(
        core.schema.named("date") or model.settings.learner.needs_order or core.history[1:]
    )
    sections = [
        effects.ranking(core, listed) if listed else _columns(found["columns"]),
        *outcomes.sections(summary),
        _learning(curve, found["loss"]),
        *effects.curves(core, listed),
        _weights(found, parts) if shows_weights else None,
        None if is_shuffled else _drift(curve, in_time),
        _regret(model),
        section("What was chosen", "By the model, or by you.", table([], wording.choices(core))),
        _settings(model, found),
    ]
    return Page("Model report", lead, tiles, sections, notes)


def _weights(found: dict[str, Any], parts: str) -> Html:
    reading = "What a feature's value adds to the score" + f", apart from {parts}" * bool(parts)
    return section("Largest weights", reading + ".", weight_table(found))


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
    rows, *totals = curve.T
    ours, constant = ([wording.loss_figure(loss, m) for m in total / rows] for total in totals)
    drawn = chart(
        {"model": (rows, ours)},
        "rows",
        wording.loss_title(loss),
        {"a constant": (rows, constant)},
        log_x=bool(rows[-1] > 20 * rows[0]),
    )
    reading = "Over all rows so far. If it still falls at the end, more data should help."
    return section("Learning curve", reading, drawn)


def _columns(columns: list[dict[str, Any]]) -> Html:
    used = [c for c in columns if c["features"] and c["role"] != "cross"]
    used.sort(key=lambda column: -column["features"])
    sizes = ([c["name"], c["role"], Bar(c["features"])] for c in used[:SHOWN])
    reading = "How each column was read, and how many weights it has."
    reading += some_of(SHOWN, len(used), "columns")
    return section("Columns", reading, table(["column", "role", "features"], sizes))


def _drift(curve: Array, in_time: bool) -> Html | None:
    """Unless the rows are known to be ``in_time``, draw this only after a clear fall."""
    if not len(curve):
        return None
    wanted = np.linspace(0, curve[-1, 0], _STRETCHES + 1)[1:]
    ends = np.vstack([np.zeros(3), curve[np.unique(curve[:, 0].searchsorted(wanted))]])
    rows, ours, constant = np.diff(ends, axis=0).T
    if len(ours) <= 2 or not (constant > 0).all():
        return None
    shares = 1 - ours / constant
    falls = np.maximum.accumulate(shares) - shares
    if not (in_time or (falls > 0.05 + 5 / np.sqrt(rows)).any()):
        return None
    saved = {"model": (ends[:, 0], shares)}
    level = {"a constant": (ends[[0, -1], 0], [0, 0])}
    drawn = chart(saved, "rows", "loss saved", level, shape="steps", percent=True)
    reading = "The share of a constant's loss that the model saved. A fall may mean drift."
    return section("Over time", reading, drawn)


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
        if name != "edition" and (name == "learner" or name in own or value != usual[name])
    ]
    rows += [["classes", figure(found["classes"])]] if found["classes"] else []
    files = list(dict.fromkeys(found["files"]))
    rows += [["file", os.path.basename(path)] for path in files[-5:]]
    reading = "What it was trained with." + some_of(5, len(files), "files")
    return section("Settings", reading, table([], rows))
