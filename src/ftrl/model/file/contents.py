"""A model to and from the contents of its file."""

import os
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ftrl import __version__
from ftrl.errors import FtrlError
from ftrl.features.choices import check_views
from ftrl.features.schema import Schema
from ftrl.io.cells.converting import Notation
from ftrl.model.columns import crosses_of
from ftrl.model.core import Mark
from ftrl.model.file import archive as storage
from ftrl.model.labels import Labels
from ftrl.model.metrics import Summary
from ftrl.model.settings import Settings

if TYPE_CHECKING:
    from ftrl.model.model import Model


def write_model(model: "Model", file: BinaryIO, mark: Mark | None = None, **more: Any) -> None:
    """Write a model as it stands, or as it stood at a mark that its learner has not passed."""
    extent, classes, unstarted = mark or model.mark()
    description = {"version": __version__, "settings": model.settings.options(), "rows": model.rows}
    arrays: dict[str, np.ndarray] = {}
    if not unstarted:
        labels, summary = model.labels, model.summary
        *notation, in_seconds = model.schema.notation
        description["features"], features = model.vocabulary.saved(extent)
        description |= {
            "schema": vars(model.schema) | {"notation": notation, "in_seconds": in_seconds},
            "labels": [labels.loss.name, labels.classes[:classes], labels.against_the_rest],
            "history": model.history,
            "summary": summary and {**summary.as_dict(), "seconds": 0.0, "notes": []},
        }
        arrays = {f"features/{name}": array for name, array in features.items()}
        arrays |= {f"learner/{n}": array for n, array in model.state.saved(extent.slots).items()}
    storage.write(file, description | more, arrays)


def read_model(model: "Model", file: BinaryIO, name: str | os.PathLike[str]) -> None:
    """Make ``model`` the one in a file."""
    try:
        description, arrays = storage.read(file, str(name))
        model.reset(Settings.of(description["settings"]))
        if "schema" in description:
            _restore(model, description, arrays)
    except (FtrlError, MemoryError):
        raise
    except Exception as error:  # whatever is wrong with it, the remedy is the same
        raise FtrlError(
            f"{name} is not an ftrl model, or is damaged ({error}). Copy or train it again"
        ) from None


def _count(value: Any) -> int:
    if not (isinstance(value, int) and 0 <= value < 2**62):
        raise ValueError(f"{value!r} is no count")
    return value


def _checked_run(run: dict[str, Any]) -> dict[str, Any]:
    files = [
        {"path": str(f["path"]), "fingerprint": str(f["fingerprint"]), "rows": _count(f["rows"])}
        for f in run["files"]
    ]
    return run | {"files": files, "rows": _count(run["rows"])}


def _restore(model: "Model", description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    def under(folder: str) -> dict[str, np.ndarray]:
        return {n.removeprefix(folder): a for n, a in arrays.items() if n.startswith(folder)}

    schema, (loss, classes, against_the_rest) = description["schema"], description["labels"]
    views = {name: tuple(views) for name, views in schema["views"].items()}
    for name in views:
        check_views(schema["roles"][name], views[name])
    numbers, dates = map(_count, schema["notation"])
    notation = Notation(numbers, dates, bool(schema.get("in_seconds")))
    model.schema = Schema(
        schema["roles"], views, schema["width"], notation, bool(schema.get("amounts_first"))
    )
    model.labels = Labels(
        model.settings.loss_named(loss), list(map(str, classes)), against_the_rest
    )
    model.crosses = crosses_of(model.settings, model.schema)
    vocabulary = model.vocabulary
    vocabulary.restore(description["features"], under("features/"))
    model.state = model.settings.start(model.labels.loss)
    model.state.restore(under("learner/"), len(vocabulary), len(vocabulary.groups))
    if not 1 <= model.state.outputs <= (max(len(classes), 1) if loss == "softmax" else 1):
        raise ValueError("its weights do not match its classes")
    model.started, model.rows = True, _count(description["rows"])
    model.history = [_checked_run(run) for run in description["history"]]
    model.summary = description["summary"] and Summary(**description["summary"])
    model.unfinished = description.get("unfinished")
    model.make_room()
