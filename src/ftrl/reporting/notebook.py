"""Short displays for notebooks. They need no extra."""

from os.path import basename
from typing import Any

from ftrl.reporting import figures
from ftrl.reporting.markup import Bar, Html, figure, table, tag

SHOWN = 6  # rows of a table


def _display(heading: str, *tables: Html | None) -> Html:
    style = "display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start"
    return tag("div", tag("p", tag("b", heading)), tag("div", *tables, style=style))


def model(shown: Any) -> Html:
    if not shown.core.started:
        return _display(f"An untrained model: {shown.settings.learner}")
    found, summary = shown.describe(SHOWN), shown.summary
    facts = {name: found[name] for name in ("rows", "features")}
    if summary:
        facts |= {f"{found['loss']} loss": summary.loss, "best constant": summary.baseline_loss}
        facts |= {"AUC": summary.auc, "RMSE": summary.rmse}
    known = table([], (item for item in facts.items() if item[1] is not None))
    return _display(f"Model: {shown.settings.learner}", known, figures.weight_table(found))


def ledger(shown: Any) -> Html:
    heading = "Ledger, against the best fixed decision"
    return _display(heading, table([], figures.ledger_figures(shown).items()))


def explanation(shown: Any) -> Html:
    what = f"{shown.target} {figure(shown.score if shown.loss is None else shown.loss)}"
    if shown.prediction is not None:
        what = f"prediction {figure(shown.prediction)}, {what}"
    parts = sorted(shown.features, key=lambda part: -abs(part.contribution))
    features = [[part.name, Bar(part.contribution)] for part in parts[:SHOWN]]
    if rest := parts[SHOWN:]:
        features.append([f"{len(rest):,} others", Bar(sum(part.contribution for part in rest))])
    influence = "influence" if shown.exact else "influence (estimate)"
    rows = ([basename(r.file), r.row, Bar(r.influence)] for r in shown.rows[:SHOWN])
    suspects = ([basename(r.file), r.row, r.label] for r in shown.suspects[:SHOWN])
    return _display(
        f"Explanation{'' if shown.of_class is None else f' for {shown.of_class}'}: {what}",
        table(["feature", "contribution"], features),
        table(["file", "row", influence], rows),
        table(["setting", "value", "slope"], shown.settings[:SHOWN]),
        None if features else table(["file", "row", "suspect label"], suspects),
    )


def diff(shown: Any) -> Html:
    heading = f"Change in {len(shown.data):,} predictions"
    return _display(heading, figures.change_table(shown), figures.setting_changes(shown))
