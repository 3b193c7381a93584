"""The reports of a diff, a blend and a ledger."""

from typing import Any

import numpy as np

from ftrl.errors import FtrlError
from ftrl.reporting import figures
from ftrl.reporting.charts import COLOURS, chart
from ftrl.reporting.markup import Bar, Html, figure, table
from ftrl.reporting.page import Page, section, some_of

SHOWN = 12  # rows of a table
_POINTS = 300  # of a line


def diff_page(diff: Any) -> Page:
    scored = np.flatnonzero(~np.isnan(diff.data))
    if not len(scored):
        raise FtrlError("the diff has no rows, so there is nothing to report")
    sizes = {name: part["mean_size"] for name, part in diff.summary().items()}
    tiles = [
        ("Rows", len(scored), ""),
        ("Change", sizes["total"], "mean size"),
        ("From the data", sizes["data"], "mean size"),
        ("From the settings", sizes["settings"], "mean size"),
        ("Interaction", sizes["interaction"], "mean size"),
    ]
    ranks = np.linspace(0.005, 0.995, 100)
    parts = {"data": diff.data[scored], "settings": diff.settings[scored]}
    spread = {name: (100 * ranks, np.quantile(part, ranks)) for name, part in parts.items()}
    groups = np.array_split(scored[np.argsort(diff.old[scored])], min(10, len(scored)))
    before = [diff.old[rows].mean() for rows in groups]
    means = {
        name: (before, [getattr(diff, name)[rows].mean() for rows in groups]) for name in parts
    }
    largest = scored[np.argsort(-np.abs(diff.new - diff.old)[scored], kind="stable")[:SHOWN]]
    rows = (
        [
            int(i) + 1,
            *(float(f"{a[i]:.3g}") for a in (diff.old, diff.new, diff.data, diff.settings)),
        ]
        for i in largest
    )
    columns = ([c.name, Bar(c.data), Bar(c.settings)] for c in diff.columns[:SHOWN])
    sections = [
        section(
            "How far predictions moved",
            "Each part of the change, from its largest fall to its largest rise.",
            chart(spread, "percentile of rows", "change"),
        ),
        section(
            "Which predictions moved",
            "A dot is the mean over a tenth of the rows, in order of old prediction.",
            chart(means, "old prediction", "change", shape="dots"),
        ),
        section(
            "By column",
            "The mean size of the change in each column's part of the score."
            + some_of(SHOWN, len(diff.columns), "columns"),
            table(["column", "data", "settings"], columns),
        ),
        section(
            "Largest changes",
            "Rows count from 1.",
            table(["row", "old", "new", "data", "settings"], rows),
        ),
        section(
            "By setting",
            "What each changed setting did." if diff.changes else "The settings are the same.",
            figures.setting_changes(diff),
        ),
    ]
    lead = "Each prediction's change is the sum of a part from the data and one from the settings."
    return Page("Diff report", lead, tiles, list(sections), diff.notes)


def blend_page(blend: Any) -> Page:
    card, names = blend.scorecard, blend.names
    tiles = [
        ("Rows scored", card.rows, f"{len(names):,} forecasters"),
        ("Blend", card.rmse, "RMSE"),
        ("Plain mean", card.mean_rmse, "RMSE"),
        ("Best forecaster", card.best_forecaster_rmse, str(card.best_forecaster)[:60]),
        ("Best fixed mix", card.best_mix_rmse, "chosen afterwards"),
    ]
    made = np.flatnonzero(~np.isnan(blend.predictions))
    stretches = np.array_split(made, max(min(_POINTS, len(made)), 1))
    rows = [part[-1] + 1 for part in stretches if len(part)]
    means = np.array([blend.weights[part].mean(axis=0) for part in stretches if len(part)])
    means = means.reshape(len(rows), len(names))
    largest = np.argsort(-np.abs(means).sum(axis=0), kind="stable")[: len(COLOURS) - 2]
    weights = chart({names[i]: (rows, means[:, i]) for i in largest}, "row", "weight")
    ranked = sorted(card.forecaster_rmse.items(), key=lambda pair: pair[1])[:SHOWN]
    listed = ([name, round(card.weights[name], 3), Bar(rmse)] for name, rmse in ranked)
    sections: list[Html | None] = [
        section(
            "Weights",
            "Each row's weights come from earlier rows."
            + some_of(len(largest), len(names), "forecasters"),
            weights,
        ),
        section(
            "Forecasters",
            f"Each one's own error; the blend's is {figure(card.rmse)}."
            + some_of(SHOWN, len(names), "forecasters"),
            table(["forecaster", "last weight", "RMSE"], listed),
        ),
    ]
    lead = "Each forecast was blended before its outcome was seen."
    return Page("Blend report", lead, tiles, sections, card.notes)


def ledger_page(ledger: Any) -> Page:
    found, (rounds, regret, bound) = figures.ledger_figures(ledger), ledger.history()
    limit = {"bound": (rounds, bound)} if "bound" in found else None
    drawn = chart({"regret": (rounds, regret)}, "round", "loss", limit)
    tiles = [(name.title(), value, "") for name, value in found.items() if " " not in name]
    notes = [f"{name.capitalize()}: {why}" for name, why in found.items() if " " in name]
    reading = "Total loss beyond that of the best fixed decision."
    lead = f"A game on {ledger.domain!r}."
    return Page("Ledger report", lead, tiles, [section("Regret", reading, drawn)], notes)


# By the name of the class, so that one kind of report does not load the others' kernels.
PAGES = {"Diff": diff_page, "Blend": blend_page, "Ledger": ledger_page}
