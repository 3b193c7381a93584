"""`ftrl.train`: start or resume a model, and train it here or on a cluster."""

import copy
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from ftrl.errors import FtrlError, require_positive
from ftrl.io.opening import parts_of, reads_once, refuse_idle_reading
from ftrl.io.output import refuse_overwriting
from ftrl.io.threads import thread_count
from ftrl.model.columns import with_label_of
from ftrl.model.data import Path, data_of
from ftrl.model.editing.changes import Change
from ftrl.model.file.archive import refuse_replacing_data
from ftrl.model.labels import OtherLoss
from ftrl.model.model import Model, load, model_of
from ftrl.model.order.choice import Order, is_open
from ftrl.model.settings import RUN_OPTIONS, Settings
from ftrl.model.training.job import Job, Sorted
from ftrl.model.training.observers import Progress
from ftrl.model.training.outputs import Outputs
from ftrl.options import flag, refuse_idle


def train(
    data: Any,
    y: Any = None,
    *,
    output: Path | None = None,
    resume: Path | Model | None = None,
    add: Any = None,
    predictions: Path | None = None,
    interval: float | None = None,
    coefficients: Path | None = None,
    every: int = 1,
    threads: int | None = None,
    checkpoint: float | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    client: Any = None,
    **options: Any,
) -> Model:
    """Train a model, and return it. Its ``summary`` tells how good it is.

    Args:
        data: A path or a list of paths; a pandas, Polars or Arrow table; a matrix; or dicts.
        y: The labels, if ``data`` does not hold them. If it does, name the column with ``label``.
        output: Where to save the model.
        resume: A model or its path, to go on training with the same settings. A model in memory
            is copied, not changed.
        add: With ``resume``, columns to start using. ``ignore`` drops columns.
        predictions: A file for the prediction that each row got before it was learned.
        interval: Add lower and upper bounds to that file, at a level such as 0.9.
        coefficients: For ridge, a file for the weights as they change.
        every: How many rows lie between two lines of that file.
        threads: How many to use. The model never depends on it.
        checkpoint: Seconds between checkpoints, which are saved beside ``output``. By default 300.
        progress: Called after each batch with the source, the rows so far and their mean loss.
        workers: Train on so many Dask workers.
        scheduler: The address of a Dask cluster. By default a local one is started.
        client: A Dask client, in the place of that address.
        **options: Any other option of ``ftrl train``, with ``_`` for ``-``: for example
            ``label="price"``, ``ignore=["name"]``, ``loss="poisson"`` or ``shuffle=False``.

    Raises:
        FtrlError: For bad data or a bad option. The message says where, and what to do.
    """
    parts = parts_of(data)
    refuse_overwriting([output, predictions, coefficients], parts)
    refuse_overwriting([predictions, coefficients], [resume])
    refuse_replacing_data(output)
    refuse_idle_reading(parts, options)
    row_weights = options.pop("weight") if np.ndim(options.get("weight", 0)) else None

    def fresh() -> Model:
        if resume is None:
            refuse_idle("without --resume", add=add)
            return Model(**options)
        return _resumed(resume, options | {"add": add}, parts[0])

    model = fresh()
    _refuse_idle(model, output, checkpoint, options.get("seed"))
    if model.timing:
        from ftrl.forecasting import training as forecasting

        refuse_idle("for a forecast", checkpoint=checkpoint, every=None if every == 1 else every)
        dask = {"workers": workers, "scheduler": scheduler, "client": client}
        files = {"predictions": predictions, "interval": interval, "coefficients": coefficients}
        return forecasting.train(
            model, data, y, row_weights, output, progress=progress, **files, **dask
        )
    if on_dask := (workers, scheduler, client) != (None, None, None):
        refuse_idle("on Dask", checkpoint=checkpoint, every=None if every == 1 else every)
        refuse_idle("beside a client", scheduler=client and scheduler)
        if predictions or interval or coefficients or y is not None or row_weights is not None:
            raise FtrlError(
                "on Dask there is no one order of rows. Leave out --predictions, --interval "
                "and --coefficients, and keep labels and weights in the files"
            )
    outputs = Outputs(
        predictions=predictions, interval=interval, coefficients=coefficients, every=every
    )
    seconds = 300.0 if checkpoint is None else checkpoint
    job = Job(output, outputs, thread_count(threads), seconds, progress)
    rows = data_of(data, y, row_weights)
    order: Order | None = None
    notes: list[str] = []
    while True:  # what the later rows show may make the job start again
        if not model.core.started:
            model.core.settings = with_label_of(model.settings, data, y)
        try:
            if not on_dask:
                job.do(model.core, rows, order, notes)
                return model
            from ftrl.cluster import training

            cluster = workers, client or scheduler, threads
            model = model_of(training.train(model.core, data, *cluster, progress, notes))
            if output is not None:
                model.save(output)
            return model
        except Sorted as found:
            order = found.order
        except OtherLoss as found:
            if resume is not None or any(map(reads_once, parts)) or predictions == "-":
                raise
            options["loss"] = found.loss
            notes.append(
                f"The first rows showed two classes, but a later label is neither, so the loss is "
                f"{found.loss}. If that label is a mistake, --loss logistic will name its row."
            )
        model = fresh()


def _refuse_idle(model: Model, output: Path | None, checkpoint: float | None, seed: Any) -> None:
    if checkpoint is not None:
        require_positive("checkpoint", checkpoint, or_zero=True)
    if output is None:
        refuse_idle("without -o", checkpoint=checkpoint)
    if seed and not (model.settings.shuffle or is_open(model.core)):
        refuse_idle("where the rows keep their order", seed=seed)


def _resumed(resume: Path | Model, options: dict[str, Any], first_part: Any) -> Model:
    model = copy.deepcopy(resume) if isinstance(resume, Model) else load(resume)
    if model.timing:
        from ftrl.forecasting import training as forecasting

        refuse_idle("for a forecast", add=options.pop("add"))
        return forecasting.resumed(model, options)
    given = {name: value for name, value in options.items() if value is not None}
    stored, change = model.settings.options(), Change.taken_from(given, model.settings)
    if given.get("loss") == model.core.labels.loss.name:
        del given["loss"]
    settings = Settings.of(stored | given)
    for name, value in settings.options().items():
        label_moved = (
            name == "label" and stored[name] and (value or "").casefold() != stored[name].casefold()
        )
        if value != stored.get(name) and (name not in RUN_OPTIONS or label_moved):
            was = model.core.labels.loss.name if name == "loss" else stored.get(name)
            raise FtrlError(
                f"the model was trained with {name} {was!r}, and a resumed run keeps "
                f"that. Leave out {flag(name)}, or train a new model"
            )
        if (
            model.core.unfinished
            and name in ("passes", "shuffle", "seed")
            and value != stored[name]
        ):
            raise FtrlError(f"a checkpoint continues with its own {name}. Leave out --{name}")
    model.core.adopt(replace(settings, label=stored["label"] or settings.label))
    model.core.change = change.make if change else None
    if change and not reads_once(first_part):  # a pipe is opened once, by the run
        with closing(model.core.open(first_part)) as source:
            model.core.start(source, None)
    return model
