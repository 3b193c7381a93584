"""Tables that a report and a notebook's display share."""

from typing import Any

from ftrl.errors import FtrlError
from ftrl.reporting.markup import Bar, Html, table


def weight_table(found: dict[str, Any]) -> Html:
    """Return the largest weights of `Model.describe`; with many classes, each one's largest."""
    if found["loss"] != "softmax":
        return table(
            ["feature", "weight"], ([w["name"], Bar(w["weight"])] for w in found["weights"])
        )
    rows = []
    for entry in found["weights"]:
        weight, name = max(zip(entry["weight"], found["classes"], strict=False), key=_size)
        rows.append([entry["name"], name, Bar(weight)])
    return table(["feature", "class", "weight"], rows)


def _size(pair: tuple[float, str]) -> float:
    return abs(pair[0])


def change_table(diff: Any) -> Html:
    rows = ([name, part["mean"], Bar(part["mean_size"])] for name, part in diff.summary().items())
    return table(["change", "mean", "mean size"], rows)


def setting_changes(diff: Any) -> Html:
    rows = ([c.name, c.old, c.new, c.effect] for c in diff.changes)
    return table(["setting", "old", "new", "mean size"], rows)


def ledger_figures(ledger: Any) -> dict[str, Any]:
    """Return those of a ledger's figures that exist for its game."""
    found = {"rounds": ledger.rounds, "loss": ledger.loss}
    try:
        found["regret"] = ledger.regret()
        found["bound"] = ledger.bound()
    except FtrlError as error:
        found["no bound" if "regret" in found else "no regret"] = str(error)
    return found
