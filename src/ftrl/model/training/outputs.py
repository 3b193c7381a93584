"""A run, with the files that a user asked to have written along the way."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ftrl.errors import FtrlError
from ftrl.io.output import refuse_overwriting, table_output
from ftrl.model.core import Core
from ftrl.model.data import Data, Path
from ftrl.model.training.calibrating import Calibrating
from ftrl.model.training.coefficients import coefficient_path
from ftrl.model.training.predictions import PredictionsFile, ShuffledPredictionsFile
from ftrl.model.training.repeats import skipped_note, without_repeats
from ftrl.model.training.run import Run


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """The files that follow a run."""

    predictions: Path | None = None
    interval: float | None = None  # the level of the bounds beside them
    coefficients: Path | None = None
    every: int = 1  # rows between two lines of coefficients


@contextmanager
def writing(run: Run, outputs: Outputs) -> Iterator[Run]:
    """Make a run write these files. They appear only if no error ends this."""
    core = run.core
    refuse_overwriting([outputs.predictions, outputs.coefficients], run.data.parts)
    if outputs.every != 1 and not outputs.coefficients:
        raise FtrlError("--every is the step of --coefficients. Give that too, or leave it out")
    if outputs.interval is not None and not outputs.predictions:
        raise FtrlError("--interval adds columns to --predictions, so give that too")
    run.calibrating = Calibrating(core, outputs.interval)
    with ExitStack() as stack:
        if outputs.predictions:
            writer = stack.enter_context(table_output(outputs.predictions))
            file = PredictionsFile(core, writer, run.calibrating)
            if run.shuffles:
                spool = stack.enter_context(tempfile.TemporaryFile())
                file = ShuffledPredictionsFile(core, writer, run.calibrating, spool)
            run.observers, run.row_by_row = [*run.observers, file], True
        if path := stack.enter_context(coefficient_path(core, outputs.coefficients, outputs.every)):
            run.learn = path.learn
        yield run


def left_to_learn(core: Core, data: Data, outputs: Outputs) -> tuple[Data, list[str]]:
    """Leave out the files that the model has learned before. Return a note on them too."""
    data, repeated = without_repeats(core, data)
    if repeated and outputs.predictions:
        raise FtrlError(
            f"the model has learned the contents of {repeated[0]} before, so its rows have no "
            "progressive predictions. Leave out that file, or --predictions"
        )
    return data, [skipped_note(repeated)] if repeated else []
