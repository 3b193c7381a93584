"""Compiling the main job on two cores: when the package is installed, or else on the first run."""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from ftrl import __version__
from ftrl._native.cache import DIRECTORY, INSTALLED, machine
from ftrl.io.threads import thread_count


def compile_main_job(at_install: bool = False) -> None:
    """Compile training on CSV and predicting, unless that has been done for this machine.

    With ``at_install``, also compile single rows, many classes and text.
    """
    done = f"main-job-{__version__}-{machine()}"
    if (INSTALLED / done).exists() or (DIRECTORY / done).exists():
        return
    if not os.access(DIRECTORY, os.W_OK):
        return
    if thread_count(None) > 1:
        job = f"from ftrl.cli.warmup import run_job; run_job('proximal', {at_install})"
        command, quiet = [sys.executable, "-P", "-c", job], subprocess.DEVNULL
        # The other process starts with the reader. If it fails, this one compiles that too.
        with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet):
            _compile_learner()
            run_job("adaptive")
    (DIRECTORY / done).touch()


def _compile_learner() -> None:
    from ftrl.features.schema import Schema
    from ftrl.learners.base import Batch
    from ftrl.model.model import Model

    core = Model().core
    core.begin(Schema(), core.labels)
    core.state.learn(Batch.blank())


def run_job(learner: str, at_install: bool = False) -> None:
    """Learn classes and amounts that need crosses, trees and factors, and predict a new value."""
    import ftrl

    count = 33_000 if at_install else 1500  # rows; with more, some crosses are dropped again
    jobs: list[dict[str, Any]] = [{"label": "y"}, {"label": "price"}]
    jobs += [{"label": "site", "text": "user"}] * at_install
    cells = ((1 + i * i % 28, i * i % 7, i * i % 997, i % 101, i % 103) for i in range(count))
    rows = [f"2024-01-{d:02},s{s},u{u},i{i},{p / 8},{(s + p // 99) % 2}" for d, s, p, u, i in cells]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        old, new, model = (Path(folder, name) for name in ("old.csv", "new.csv", "model"))
        old.write_text("\n".join(["when,site,user,item,price,y", *rows]))
        new.write_text("when,site,user,item,price,y\n2024-02-01,new,u1,i1,1,1\n")
        for options in jobs:
            ftrl.train(old, learner=learner, output=model, **options)
            ftrl.load(model).write_predictions(new, Path(folder, "predictions.csv"))
            if at_install and "text" not in options:
                _use_dicts(ftrl.load(model))
                _use_dicts(ftrl.Model(learner, **options))


def _use_dicts(model: Any) -> None:
    row = {"when": "2024-02-01", "site": "new", "user": "u1", "item": "i1", "price": 2.5, "y": 1}
    for unusual in row, row | {"other": 1}:
        model.learn_one(unusual)
        model.predict([unusual] * 20)
    model.scorer().predict_one(row)


if __name__ == "__main__":
    compile_main_job(at_install=True)
    run_job("adaptive", at_install=True)
