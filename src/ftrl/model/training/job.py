"""The whole job of training: resume, learn, check the result, keep checkpoints, and save."""

import contextlib
import copy
import os
import time
from dataclasses import replace
from typing import Any

import numpy as np

from ftrl.errors import FtrlError
from ftrl.io.files.paths import fingerprint, is_pipe, is_url, without_secrets
from ftrl.io.opening import is_path, parts_of
from ftrl.io.output import refuse_overwriting, replacing
from ftrl.model.file.archive import refuse_replacing_data
from ftrl.model.file.contents import write_model
from ftrl.model.metrics import Summary
from ftrl.model.model import Model, Path, load
from ftrl.model.settings import RUN_OPTIONS, Settings
from ftrl.model.training.run import Progress, Run


def train(
    data: Any,
    y: Any = None,
    *,
    output: Path | None = None,
    resume: Path | Model | None = None,
    predictions: Path | None = None,
    coefficients: Path | None = None,
    every: int = 1,
    threads: int | None = None,
    checkpoint: float = 300.0,
    progress: Progress | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    client: Any = None,
    **options: Any,
) -> Model:
    """Train a model on paths, a table, a matrix or dicts, and return it.

    The options are those of ``ftrl train``. ``model.summary`` tells how it went. With ``output``
    the model is saved there, and a checkpoint beside it every ``checkpoint`` seconds.
    With ``workers``, a ``scheduler``'s address or a Dask ``client``, it is trained on Dask.
    """
    parts = parts_of(data)
    refuse_overwriting([output, predictions, coefficients], parts)
    refuse_overwriting([predictions, coefficients], [resume])
    refuse_replacing_data(output)
    row_weights = options.pop("weight") if np.ndim(options.get("weight", 0)) else None
    model = Model(**options) if resume is None else _resumed(resume, options)
    if (workers, scheduler, client) != (None, None, None):
        from ftrl.cluster import training

        if predictions or coefficients or y is not None or row_weights is not None:
            raise FtrlError(
                "on Dask there is no one order of rows. Leave out --predictions and "
                "--coefficients, and keep labels and weights in the files"
            )
        run, summary = training.train(model, data, workers, client or scheduler, threads, progress)
        _check(run.model, run, summary)
        if output is not None:
            run.model.save(output)
        return run.model
    run = model.run_over(data, y, row_weights, threads, progress)
    with run.writing(predictions, coefficients, every):
        if model.unfinished:
            run.skip_first = _rows_already_learned(model, parts)
        checkpoints = _Checkpoints(output, parts, checkpoint)
        run.after_batch = checkpoints.consider
        _check(model, run, model.run(run))
        if output is not None:
            model.save(output)
            checkpoints.remove()
    return model


def _resumed(resume: Path | Model, options: dict[str, Any]) -> Model:
    model = copy.deepcopy(resume) if isinstance(resume, Model) else load(resume)
    given = {name: value for name, value in options.items() if value is not None}
    stored = model.settings.options()
    if given.get("loss") == model.labels.loss.name:
        del given["loss"]
    settings = Settings.of(stored | given)
    for name, value in settings.options().items():
        label_moved = (
            name == "label" and stored[name] and (value or "").casefold() != stored[name].casefold()
        )
        if value != stored.get(name) and (name not in RUN_OPTIONS or label_moved):
            raise FtrlError(
                f"the model was trained with {name} {stored.get(name)!r}, and a resumed run keeps "
                f"that. Leave out --{name.replace('_', '-')}, or train a new model"
            )
        if model.unfinished and name in ("passes", "shuffle", "seed") and value != stored[name]:
            raise FtrlError(f"a checkpoint continues with its own {name}. Leave out --{name}")
    model.adopt(replace(settings, label=stored["label"] or settings.label))
    return model


def _check(model: Model, run: Run, summary: Summary) -> None:
    """Refuse to hand back a model that is of no use."""
    names = ", ".join(
        without_secrets(str(part)) if is_path(part) else "the data" for part in run.parts[:3]
    )
    if not summary.rows and not run.skip_first:
        reason = "has no rows" if not run.done else "has no good row with a label"
        hint = (
            " In VW text, put a space between the label and '|'."
            if summary.unlabelled and not model.schema.roles
            else ""
        )
        raise FtrlError(" ".join([f"nothing to learn: {names} {reason}.{hint}", *summary.notes]))
    settings = model.settings
    if settings.positive is not None and summary.mean_label == 0 and not run.first_row:
        raise FtrlError(f"no row of {names} has the label {settings.positive!r}. Check --positive")
    in_order = settings.shuffle is None and not settings.learner.exact
    if in_order and run.metrics and run.metrics.sorted_by_label():
        raise FtrlError(
            f"{names} is sorted by its label, which ruins an online learner. "
            "Add --shuffle, or --no-shuffle if this order is what you want to learn"
        )
    if run.metrics and is_path(run.parts[-1]) and run.metrics.ends_with_a_total():
        raise FtrlError(f"the last row of {names} is the total of the other rows. Remove it")
    if model.crosses and not model.schema.roles and not run.first_row:
        _require_crossed_namespaces(model, names)


def _require_crossed_namespaces(model: Model, names: str) -> None:
    vocabulary = model.vocabulary
    used = np.isin(vocabulary.numbers(model.crosses, False), vocabulary.owners)
    for cross, is_used in zip(model.crosses, used, strict=True):
        if cross.crossed and not is_used:
            raise FtrlError(
                f"no row of {names} has both the namespaces {cross.column!r} and "
                f"{cross.crossed.column!r}. Give --cross their whole names"
            )


class _Checkpoints:
    """Saves a long run over files beside its output, so that a kill loses little."""

    def __init__(self, output: Path | None, parts: list[Any], seconds: float) -> None:
        self._path = f"{os.fspath(output)}.checkpoint" if output and not is_pipe(output) else None
        self._parts, self._seconds, self._last = parts, seconds, time.monotonic()
        self._fingerprints: list[str] | None = None

    def consider(self, run: Run) -> None:
        if (
            not self._path
            or time.monotonic() - self._last < self._seconds
            or run.done < run.skip_first
        ):
            return
        if self._fingerprints is None:
            self._fingerprints = _fingerprints(self._parts)
        # A pipe cannot be read again, so its checkpoint is simply the model so far.
        unfinished = {"files": self._fingerprints, "rows": run.done} if self._fingerprints else None
        with replacing(self._path) as file:
            write_model(run.model, file, run.learned, unfinished=unfinished)
        self._last = time.monotonic()

    def remove(self) -> None:
        if self._path:
            with contextlib.suppress(OSError):
                os.remove(self._path)


def _fingerprints(parts: list[Any]) -> list[str]:
    files = all(is_path(part) and (os.path.isfile(part) or is_url(str(part))) for part in parts)
    return [fingerprint(os.fspath(part)) for part in parts] if files else []


def _rows_already_learned(model: Model, parts: list[Any]) -> int:
    unfinished, model.unfinished = model.unfinished or {}, None
    if unfinished["files"] != _fingerprints(parts):
        raise FtrlError("this is a checkpoint. Resume it with the same, unchanged files as its run")
    return int(unfinished["rows"])
