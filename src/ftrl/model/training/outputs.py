"""A run, with the files that a user asked to have written along the way."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ftrl.errors import FtrlError
from ftrl.io.output import refuse_overwriting, table_output
from ftrl.io.threads import thread_count
from ftrl.model.core import Core
from ftrl.model.data import Data, Path
from ftrl.model.training.coefficients import coefficient_path
from ftrl.model.training.observers import Observer
from ftrl.model.training.predictions import PredictionsFile
from ftrl.model.training.run import Run


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """The files that follow a run."""

    predictions: Path | None = None
    coefficients: Path | None = None
    every: int = 1  # rows between two lines of coefficients


@contextmanager
def watched_run(
    core: Core, data: Data, outputs: Outputs, observers: Sequence[Observer], threads: int | None
) -> Iterator[Run]:
    """Yield a run that writes its outputs. They appear only if no error ends this."""
    refuse_overwriting([outputs.predictions, outputs.coefficients], data.parts)
    with ExitStack() as stack:
        run = Run(core, data, threads=thread_count(threads), observers=observers)
        if outputs.predictions:
            if core.settings.shuffle:
                raise FtrlError(
                    "--predictions follows the order of the file, so leave out --shuffle"
                )
            writer = stack.enter_context(table_output(outputs.predictions))
            run.observers, run.row_by_row = [*observers, PredictionsFile(core, writer)], True
        if path := stack.enter_context(coefficient_path(core, outputs.coefficients, outputs.every)):
            run.learn = path.learn
        yield run
