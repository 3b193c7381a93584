"""The first run compiles its loops. With a second core, another process takes half of them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ftrl._native.cache import DIRECTORY
from ftrl.io.threads import thread_count


def compile_on_two_cores() -> None:
    """If nothing is compiled yet, compile the main job's reader and its default learner at once."""
    if not os.access(DIRECTORY, os.W_OK) or any(DIRECTORY.iterdir()) or thread_count(None) < 2:
        return
    command = [sys.executable, "-P", "-m", __name__]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet):
        _compile_learner()  # if the other process fails, its half is compiled when it is needed


def _compile_learner() -> None:
    from ftrl.features.schema import Schema
    from ftrl.learners.base import Batch
    from ftrl.model.metrics import Metrics
    from ftrl.model.model import Model

    core, batch = Model().core, Batch.blank()
    core.begin(Schema(), core.labels)
    Metrics(core.labels.loss).add(batch, core.state.learn(batch))


def _compile_reader() -> None:
    from ftrl.model.data import Data
    from ftrl.model.model import Model
    from ftrl.model.training.run import Run

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample.csv")
        path.write_text("when,y\n2024-01-01,1\n")
        list(Run(Model(label="y").core, Data([path])).batches(0))


if __name__ == "__main__":
    _compile_reader()
