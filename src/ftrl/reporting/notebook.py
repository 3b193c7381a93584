"""Short displays for notebooks. They need no extra."""

from os.path import basename
from typing import Any

from ftrl.reporting import figures, wording
from ftrl.reporting.markup import Bar, Html, figure, table, tag
from ftrl.reporting.numbers import cell, counted

SHOWN = 6  # rows of a table


def _display(heading: str, *tables: Html | None) -> Html:
    style = "display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start"
    return tag("div", tag("p", tag("b", heading)), tag("div", *tables, style=style))


def model(shown: Any) -> Html:
    from ftrl.model.inspecting.effects import recorded  # a ledger's display has no need of models

    if not shown.core.started:
        return _display(f"An untrained model: {shown.settings.learner}")
    facts: list[Any] = [
        ("rows", f"{shown.rows:,}", ""),
        ("features", f"{shown.feature_count:,}", ""),
    ]
    facts += wording.quality(shown.summary) if shown.summary else []
    if added := wording.with_additions(shown.core):
        facts.append(added._replace(name=f"{added.name} with {wording.added_parts(shown.core)}"))
    with shown.core.lock:
        ranked = wording.effect_rows(shown.core, recorded(shown.core)[:SHOWN])
    rows = [[name, Bar(share, f"{share:.0%}"), way] for name, share, way in ranked]
    unit = wording.effect_unit(shown.core.labels.loss.name)
    columns = (
        table(["column", "share", unit], rows)
        if rows
        else figures.weight_table(shown.describe(SHOWN))
    )
    return _display(f"Model: {shown.settings.learner}", table([], facts), columns)


def ledger(shown: Any) -> Html:
    heading = "Ledger, against the best fixed decision"
    return _display(heading, table([], figures.ledger_figures(shown).items()))


def explanation(shown: Any) -> Html:
    what = f"{shown.target} {figure(shown.score if shown.loss is None else shown.loss)}"
    if shown.prediction is not None:
        what = f"prediction {figure(shown.prediction)}, {what}"
        what += f"; a typical row gets {figure(shown.typical_prediction)}"
    parts = [(part.column, cell(part.value, 10), part.effect) for part in shown.columns]
    if rest := parts[SHOWN:]:
        parts[SHOWN:] = [(counted(len(rest), "other"), "", sum(part[2] for part in rest))]
    columns = [[*cells, Bar(size, wording.change(shown.loss_name, size))] for *cells, size in parts]
    influence = "influence" if shown.exact else "influence (estimate)"
    rows = ([basename(r.file), r.row, Bar(r.influence)] for r in shown.rows[:SHOWN])
    suspects = ([basename(r.file), r.row, r.label] for r in shown.suspects[:SHOWN])
    return _display(
        f"Explanation{'' if shown.of_class is None else f' for {shown.of_class}'}: {what}",
        table(["column", "value", wording.effect_unit(shown.loss_name)], columns),
        table(["file", "row", influence], rows),
        table(["setting", "value", "slope"], shown.settings[:SHOWN]),
        None if columns else table(["file", "row", "suspect label"], suspects),
    )


def diff(shown: Any) -> Html:
    heading = f"Change in {len(shown.data):,} predictions"
    return _display(heading, figures.change_table(shown), figures.setting_changes(shown))
