"""What is in a model: its weights by name, and its columns."""

import os
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.io.batches import Group
from ftrl.io.output import table_output
from ftrl.model.core import Core
from ftrl.model.history import paths_in

_AT_ONCE = 100_000


def column_of(group: Group) -> str:
    """Return the name under which a group's features are counted."""
    if group.crossed:
        return f"{group.column} × {group.crossed.column}"
    return group.column or ("(intercept)" if group.view else "(features)")


def _nonzero(core: Core, top: int | None = None) -> tuple[Ints, Array]:
    """Return the places and values of the weights. The learner's own crosses follow the slots."""
    weights = core.state.weights(core.vocabulary.owners)
    weights[:1] += core.settings.shift
    if len(crossed := core.state.crossed().weights):
        weights = np.concatenate([weights, crossed])
    sizes = np.abs(weights).max(axis=1)
    if core.schema.changed:
        retired = core.retired()
        sizes[np.r_[retired, retired[core.state.crossed().parents].any(axis=1)]] = 0.0
    slots = np.flatnonzero(sizes)
    if top is not None:
        if 0 < top < len(slots):
            slots = slots[sizes[slots] >= np.partition(sizes[slots], -top)[-top]]
        slots = slots[np.argsort(-sizes[slots], kind="stable")][:top]
    return slots, weights[slots]


def _weight_names(core: Core) -> list[str]:
    if not core.labels.loss.many_classes:
        return ["weight"]
    return [f"weight({name})" for name in core.labels.classes[: core.state.outputs]]


def named_weights(core: Core, top: int | None) -> dict[str, Any]:
    slots, weights = _nonzero(core, top)
    values = weights if core.labels.loss.many_classes else weights[:, 0]
    return dict(
        zip(
            core.vocabulary.names_with(slots, core.state.crossed().parents),
            values.tolist(),
            strict=True,
        )
    )


def export(core: Core, path: str | os.PathLike[str]) -> int:
    (slots, weights), parents = _nonzero(core), core.state.crossed().parents
    with table_output(path) as writer:
        for start in range(0, max(len(slots), 1), _AT_ONCE):
            rows = slice(start, start + _AT_ONCE)
            columns = dict(zip(_weight_names(core), weights[rows].T.copy(), strict=True))
            writer.write({"name": core.vocabulary.names_with(slots[rows], parents), **columns})
    return len(slots)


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
    settings = core.settings.options()
    settings["seed"] = settings["seed"] if core.settings.shuffle else None
    return {
        "settings": {name: value for name, value in settings.items() if value not in (None, ())},
        "loss": core.labels.loss.name,
        "classes": core.classes,
        "rows": core.rows,
        "features": core.feature_count,
        "nonzero": len(_nonzero(core)[0]),
        "added": core.state.describe_added(),
        "files": paths_in(core.history),
        "columns": _columns(core),
        "weights": [{"name": n, "weight": w} for n, w in named_weights(core, top).items()],
    }
