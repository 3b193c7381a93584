"""What is in a model: its settings, its columns and its largest weights."""

from typing import Any

import numpy as np

from ftrl.io.batches import Group
from ftrl.model.core import Core
from ftrl.model.history import paths_in
from ftrl.model.inspecting.weights import Weights


def column_of(group: Group) -> str:
    """Return the name under which a group's features are counted."""
    if group.crossed:
        return f"{group.column} × {group.crossed.column}"
    return group.column or ("(intercept)" if group.view else "(features)")


def _columns(core: Core) -> list[dict[str, Any]]:
    groups, owners = core.vocabulary.groups, core.vocabulary.owners
    counts = np.bincount(owners, minlength=len(groups)).tolist()
    learned = core.state.describe_groups(groups)
    columns: dict[str, dict[str, Any]] = {
        name: {"name": name, "role": role, "features": 0, "views": []}
        for name, role in core.schema.shown_roles().items()
    }
    for number, group in enumerate(groups):
        if counts[number] and group.view != "intercept":
            name, role = column_of(group), "cross" if group.crossed else "namespace"
            column = columns.setdefault(
                name, {"name": name, "role": role, "features": 0, "views": []}
            )
            column["features"] += counts[number]
            figures = {figure: float(values[number]) for figure, values in learned.items()}
            column["views"].append({"view": group.view, "features": counts[number], **figures})
    crossed = core.state.crossed()
    for i, (left, right) in enumerate((groups[a], groups[b]) for a, b in crossed.groups):
        name, view = column_of(left._replace(crossed=right)), f"{left.view} × {right.view}"
        column = columns.setdefault(
            name, {"name": name, "role": "cross", "features": 0, "views": []}
        )
        figures = {figure: values[i].item() for figure, values in crossed.figures.items()}
        column["features"] += figures["features"]
        column["views"].append({"view": view.strip(" ×"), **figures})
    return list(columns.values())


def describe(core: Core, top: int) -> dict[str, Any]:
    settings, weights = core.settings.options(), Weights(core)
    settings["seed"] = settings["seed"] if core.settings.shuffle else None
    return {
        "settings": {name: value for name, value in settings.items() if value not in (None, ())},
        "loss": core.labels.loss.name,
        "classes": core.classes,
        "rows": core.rows,
        "features": core.feature_count,
        "nonzero": len(weights.nonzero()),
        "added": core.state.describe_added(),
        "files": paths_in(core.history),
        "columns": _columns(core),
        "weights": [{"name": n, "weight": w} for n, w in weights.named(top).items()],
    }
