"""A model to and from the contents of its file."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

import numpy as np

from ftrl import __version__
from ftrl.errors import FtrlError
from ftrl.features.schema import Schema
from ftrl.io.output import replacing
from ftrl.model.columns import crosses_of
from ftrl.model.core import Core, Mark
from ftrl.model.data import Path
from ftrl.model.file import archive
from ftrl.model.file.upgrade import upgrade
from ftrl.model.history import RunRecord, Unfinished, count
from ftrl.model.labels import Labels
from ftrl.model.metrics import Summary
from ftrl.model.row_sketch import RowSketch
from ftrl.model.settings import Settings

T = TypeVar("T")
Build = Callable[[dict[str, Any], dict[str, np.ndarray]], T]  # from a file's description and arrays
NOT_FOR_FORECASTS = (
    "this does not apply to a forecasting model, which can train, resume, predict, evaluate, "
    "inspect, report and be served without --learn, on one machine"
)


def write_model(
    core: Core, file: BinaryIO, mark: Mark | None = None, unfinished: Unfinished | None = None
) -> None:
    """Write a model as it stands, or as it stood at a mark that its learner has not passed."""
    extent, classes, schema, unstarted = mark or core.mark()
    description = {"version": __version__, "settings": core.settings.options(), "rows": core.rows}
    arrays: dict[str, np.ndarray] = {}
    if not unstarted:
        labels, summary = core.labels, core.summary
        description["features"], features = core.vocabulary.saved(extent)
        description |= {
            "schema": schema.saved(),
            "labels": [labels.loss.name, labels.classes[:classes], labels.against_the_rest],
            "learned": core.learned,
            "first_classes": core.first_classes,
            "history": [run.as_dict() for run in core.history],
            "summary": summary and {**summary.as_dict(), "seconds": 0.0, "notes": []},
            "effects": core.effects if core.effects.get("at") == core.rows else {},
        }
        arrays = {f"features/{name}": array for name, array in features.items()}
        arrays |= {f"learner/{n}": array for n, array in core.state.saved(extent.slots).items()}
        if len(core.sketch.hashes):
            arrays |= {f"sketch/{name}": array for name, array in core.sketch._asdict().items()}
        if core.calibration:
            arrays |= {f"errors/{name}": array for name, array in core.calibration.saved().items()}
        if core.eviction:
            arrays |= {f"eviction/{n}": a for n, a in core.eviction.saved(extent.slots).items()}
    if unfinished:
        description["unfinished"] = vars(unfinished)
    archive.write(file, description, arrays)


def core_from(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Core:
    if "forecasts" in description:
        raise FtrlError(NOT_FOR_FORECASTS)
    core = Core(Settings.of(description["settings"]))
    if "schema" in description:
        _restore(core, description, arrays)
    return core


def read_model(file: BinaryIO, name: object, build: Build[T]) -> T:
    """Return the model in a file, as ``build`` makes it from the contents."""
    try:
        description, arrays = archive.read(file, str(name))
        upgrade(description, arrays)
        return build(description, arrays)
    except (FtrlError, MemoryError):
        raise
    except Exception as error:  # whatever is wrong with it, the remedy is the same
        raise FtrlError(
            f"{name} is not an ftrl model, or is damaged ({error}). "
            "Name the model before any data; or copy it or train it again"
        ) from None


def read_file(path: Path) -> Core:
    return built_from(path, core_from)


def built_from(path: Path, build: Build[T]) -> T:
    try:
        with open(path, "rb") as file:
            return read_model(file, path, build)
    except OSError as error:
        raise FtrlError(f"cannot read {path}: {error.strerror}") from None


def write_file(core: Core, path: Path) -> None:
    """Write a model. An existing file is replaced only once the new one is whole."""
    archive.refuse_replacing_data(path)
    with core.lock, replacing(path, is_model=True) as file:
        write_model(core, file)


def packed(core: Core) -> bytes:
    """Return the bytes that a model's file would hold."""
    with core.lock, io.BytesIO() as file:
        write_model(core, file)
        return file.getvalue()


def unpacked(contents: bytes) -> Core:
    return read_model(io.BytesIO(contents), "the pickle", core_from)


def copy_of(core: Core) -> Core:
    return unpacked(packed(core))


def _restore(core: Core, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    def under(folder: str) -> dict[str, np.ndarray]:
        return {n.removeprefix(folder): a for n, a in arrays.items() if n.startswith(folder)}

    loss, classes, against_the_rest = description["labels"]
    core.schema = Schema.restored(description["schema"])
    core.labels = Labels(core.settings.loss_named(loss), list(map(str, classes)), against_the_rest)
    core.crosses = crosses_of(core.settings, core.schema)
    vocabulary = core.vocabulary
    vocabulary.restore(description["features"], under("features/"))
    core.state = core.settings.start(core.labels.loss)
    core.state.restore(under("learner/"), len(vocabulary), len(vocabulary.groups))
    if not 1 <= core.state.outputs <= (max(len(classes), 1) if loss == "softmax" else 1):
        raise ValueError("its weights do not match its classes")
    core.calibration = core.new_calibration()
    if core.calibration and (errors := under("errors/")):
        core.calibration.restore(errors)
    core.started, core.rows = True, count(description["rows"])
    core.history = [RunRecord.of(run) for run in description["history"]]
    core.learned = {str(key): count(times) for key, times in description["learned"].items()}
    core.sketch = RowSketch.restored(under("sketch/"))
    core.first_classes = count(description["first_classes"])
    core.summary = description["summary"] and Summary(**description["summary"])
    core.effects = dict(description.get("effects", {}))
    if unfinished := description.get("unfinished"):
        core.unfinished = Unfinished(**unfinished)
    core.make_room()
    core.adopt(core.settings)
    if core.eviction:
        core.eviction.restore(under("eviction/"))
