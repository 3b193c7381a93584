"""The whole job of training: choose the order, learn, keep checkpoints, check, and save."""

from dataclasses import dataclass

from ftrl.model.core import Core
from ftrl.model.data import Data, Path
from ftrl.model.file.contents import write_file
from ftrl.model.inspecting import effects
from ftrl.model.metrics import Summary
from ftrl.model.order.choice import KEPT, Order, choose_order, is_open
from ftrl.model.training.changes import Changes
from ftrl.model.training.checkpoints import Checkpoints, take_unfinished
from ftrl.model.training.checks import LabelsInOrder, Result, check_result
from ftrl.model.training.giveaway import giveaway
from ftrl.model.training.observers import Figures, Progress
from ftrl.model.training.order_watch import OrderWatch
from ftrl.model.training.outputs import Outputs, left_to_learn, writing
from ftrl.model.training.run import Run


class Sorted(Exception):
    """Files turned out to need a shuffle only as they were learned. The job must start again."""

    def __init__(self, order: Order) -> None:
        self.order = order


@dataclass(frozen=True)
class Job:
    output: Path | None
    outputs: Outputs
    threads: int
    checkpoint: float  # seconds
    progress: Progress | None

    def do(self, core: Core, data: Data, order: Order | None, said: list[str]) -> None:
        """Train ``core``, and save it, with ``said`` among its notes.

        After an error it must be thrown away.
        """
        data, notes = left_to_learn(core, data, self.outputs)
        if not data.parts:
            self._save(core)
            core.summary = Summary(features=core.feature_count, notes=notes)
            return
        if unfinished := take_unfinished(core, data.parts):
            order = Order(unfinished.shuffled)
        is_first = not core.rows
        order = order or choose_order(core, data, is_first=is_first)
        is_blind = is_open(core) and not order.is_known
        run = Run(core, data, threads=self.threads, order=order)
        if unfinished:
            run.skip_first, run.arrivals = unfinished.rows, unfinished.arrivals
        figures, watch, in_order = Figures(core, self.progress), OrderWatch(), LabelsInOrder(core)
        checkpoints = Checkpoints(run, self.output, self.checkpoint)
        run.observers = [figures, checkpoints, *[watch] * is_blind, *[in_order] * run.shuffles]
        if core.rows and not unfinished:
            run.observers = [*run.observers, Changes(core)]
        with writing(run, self.outputs):
            summary = run.go()
            if is_blind and watch.saw_order():
                thorough = self.outputs.predictions != "-"
                order = choose_order(core, data, thorough, is_first=is_first)
                if order.shuffled:
                    raise Sorted(order)
                notes += filter(None, [order.note if order.is_known else KEPT])
            summary.notes += said + notes
            metrics = in_order.metrics if run.shuffles else figures.metrics
            known = bool(unfinished), is_blind and not order.is_known
            check_result(Result(core, data.parts, summary, metrics, run.first_row, *known))
            summary.notes += filter(None, [giveaway(core, summary)])
            self._save(core)
            checkpoints.remove()

    def _save(self, core: Core) -> None:
        if self.output is not None:
            effects.recorded(core)
            write_file(core, self.output)
