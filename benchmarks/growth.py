"""Every job on a model, for each shape of input, and again at ten times the size.

python benchmarks/growth.py [--learner NAME] [--jobs PATTERN] [SHAPE ...]

Each shape grows in the direction that is unusual about it. Times are CPU nanoseconds for each value
of the input (and each class), so a job that grows with its input has the same figure at both sizes.
"""

import argparse
import re
import tempfile
import time
import warnings
from functools import cached_property, partial
from pathlib import Path

import corners
import numpy as np
import polars as pl
import series
from timing import print_table

import ftrl
from ftrl.adapters import river, sklearn

# For each shape, a table of about half a million values times the scale, and the values in a row.
SHAPES = {
    "categories": lambda scale: (corners.categories(-(-scale // 8)).head(12_500 * scale), 39),
    "numbers": lambda scale: (corners.numbers(scale, 12_500), 40),
    "wide": lambda scale: (corners.numbers(1, 1_000, 500 * scale), 500 * scale),
    "text": lambda scale: (corners.text(1, 1_000, 500 * scale), 500 * scale),
    "classes": lambda scale: (corners.classes(1, 50 * scale).head(4_000), 500 * scale),
}
# For forecasts: the days and the series. A row counts as one value.
PANELS = {"days": lambda scale: (400 * scale, 100), "series": lambda scale: (400, 100 * scale)}
CHANGES = {"adaptive": {"sparsity": 0.1}, "proximal": {"l1": 0.1}, "ridge": {"strength": 1}}


class Case:
    """A table in its files, and its models. Each is made when a job first needs it."""

    def __init__(self, table, folder, **options):
        self.table, self.folder, self.options = table, folder, options
        self.whole, self.half = self._written(table), self._written(table.head(len(table) // 2))
        self.out, self.saved = folder / "out.csv", folder / "m.ftrl"

    def _written(self, table, kind="csv"):
        path = self.folder / f"{len(table)} {table['y'].dtype}.{kind}"
        getattr(table, f"write_{kind.replace('jsonl', 'ndjson')}")(path)
        return path

    def file(self, kind):
        return self._written(self.table, kind)

    def training(self, data=None, **options):
        return partial(ftrl.train, self.whole if data is None else data, **self.options | options)

    @cached_property
    def model(self):
        return self.training(output=self.saved)()

    @cached_property
    def old(self):
        """A model of the first half, with another setting."""
        return self.training(self.half, **CHANGES[self.options["learner"]])()

    @cached_property
    def amounts(self):
        """The same table, with an amount for its label."""
        noise = np.random.default_rng(0).normal(size=len(self.table))
        case = Case(self.table.with_columns(pl.col("y") + noise), self.folder, **self.options)
        case.saved = self.folder / "amounts.ftrl"
        return case

    @cached_property
    def dicts(self):
        return self.table.drop("y").to_dicts()

    @cached_property
    def frame(self):
        return self.table.drop("y").to_pandas(), self.table["y"].to_numpy()

    def classifier(self, module):
        return module.FTRLClassifier(**{k: v for k, v in self.options.items() if k != "label"})


def each(call, *columns):
    return partial(list, map(call, *columns))


def lists_of(rows, size):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def streamed(estimator, rows, labels):
    return each(
        lambda x, y: (estimator.predict_proba_one(x), estimator.learn_one(x, y)), rows, labels
    )


# Each job is given a case, and returns the call to time.
JOBS = {
    "train": lambda c: c.training(),
    "train --cross none": lambda c: c.training(cross="none"),
    "train --ahead 1": lambda c: c.training(ahead=1),
    "train --shuffle": lambda c: c.training(shuffle=True),
    "train --predictions": lambda c: c.training(predictions=c.out),
    "train --resume": lambda c: c.training(resume=c.training(c.half)(), learner=None),
    "train, JSON Lines": lambda c: c.training(c.file("jsonl")),
    "train, Parquet": lambda c: c.training(c.file("parquet")),
    "train, Polars": lambda c: c.training(c.table),
    "train, pandas": lambda c: c.training(c.table.to_pandas()),
    "train, an amount": lambda c: c.amounts.training(),
    "train, 3 quantiles": lambda c: c.amounts.training(quantile=(0.1, 0.5, 0.9)),
    "predict": lambda c: partial(c.model.write_predictions, c.whole, c.out),
    "predict --interval": lambda c: partial(
        c.amounts.model.write_predictions, c.whole, c.out, interval=0.9
    ),
    "predict_one": lambda c: each(c.model.predict_one, c.dicts),
    "predict, 200 dicts": lambda c: each(c.model.predict, lists_of(c.dicts, 200)),
    "evaluate": lambda c: partial(c.model.evaluate, c.whole),
    "evaluate --by": lambda c: partial(c.model.evaluate, c.whole, by=c.table.columns[0]),
    "evaluate --against": lambda c: partial(c.model.evaluate, c.whole, against=c.saved),
    "contributions": lambda c: partial(c.model.contributions, c.whole),
    "effects": lambda c: partial(c.model.effects, c.whole),
    "explain --no-replay": lambda c: partial(ftrl.explain, c.model, c.whole, 1, replay=False),
    "explain --row": lambda c: partial(ftrl.explain, c.model, c.whole, 1),
    "explain": lambda c: partial(ftrl.explain, c.model, c.half),
    "diff": lambda c: partial(ftrl.diff, c.old, c.model, c.half, output=c.out),
    "report": lambda c: partial(ftrl.report, c.model, c.folder / "report.html"),
    "inspect": lambda c: c.model.describe,
    "weights": lambda c: c.model.weights,
    "export": lambda c: partial(c.model.export, c.out),
    "export to ONNX": lambda c: partial(c.model.export, c.folder / "m.onnx"),
    "merge": lambda c: partial(ftrl.merge, c.model, c.model),
    "scorer": lambda c: c.model.scorer,
    "save": lambda c: partial(c.model.save, c.saved),
    "load": lambda c: c.model and partial(ftrl.load, c.saved),
    "scikit-learn fit": lambda c: partial(c.classifier(sklearn).fit, *c.frame),
    "River, row by row": lambda c: streamed(c.classifier(river), c.dicts, c.table["y"].to_list()),
    "regret": lambda c: partial(ftrl.certificate, c.model),
    "regret --curve": lambda c: partial(ftrl.certificate, c.model, curve=True),
    "remove": lambda c: c.model and partial(ftrl.load(c.saved).remove, c.half),
    "blend": lambda c: partial(ftrl.blend, c.whole, "y"),
    "blend --convex": lambda c: partial(ftrl.blend, c.whole, "y", convex=True),
}
# Patterns for the jobs that only one learner has, and for those that a shape cannot have.
OWN_JOBS = {"adaptive": "--cross|--ahead|quantiles", "proximal": "regret", "ridge": "remove|blend"}
NOT_FOR = {
    "numbers": "--by",
    "wide": "--by",
    "text": "--by|ONNX",
    "classes": "amount|quantiles|--interval",
}
NOT_FOR_RIDGE = "scikit-learn|River"  # they are classifiers


def forecast_jobs(shape, scale, folder):
    days, count = PANELS[shape](scale)
    random, week = np.random.default_rng(0), 1 + 0.3 * (np.arange(days + 7)[:, None] % 7 > 4)
    task = series.panel(1.0 * random.poisson(random.lognormal(2, 1.5, count) * week), "d", 7)
    table, known = pl.from_pandas(task.frame), days * count
    case, coming = Case(table.head(known), folder, **task.options), table[known:].drop("y")
    rest = case.table.filter(pl.col("time") > table["time"][known // 2 - 1])
    return case, known, {
        "train": lambda c: c.training(),
        "train --predictions": lambda c: c.training(predictions=c.out, interval=0.9),
        "train, 3 quantiles": lambda c: c.training(quantile=(0.1, 0.5, 0.9)),
        "train --resume": lambda c: c.training(rest, resume=c.training(c.half)()),
        "predict": lambda c: partial(c.model.write_predictions, coming, c.out, interval=0.9),
        "evaluate": lambda c: partial(c.training(c.half)().evaluate, rest, by="series"),
        "report": JOBS["report"],
        "save": JOBS["save"],
        "load": JOBS["load"],
    }  # fmt: skip


def model_jobs(learner, shape, scale, folder):
    table, width = SHAPES[shape](scale)
    options = {"label": "y", "learner": learner, "text": "body" if shape == "text" else None}
    options |= {"loss": "softmax"} if shape == "classes" else {}
    lacks = [jobs for name, jobs in OWN_JOBS.items() if name != learner]
    lacks += filter(None, [NOT_FOR.get(shape), learner == "ridge" and NOT_FOR_RIDGE])
    jobs = {name: job for name, job in JOBS.items() if not re.search("|".join(lacks), name)}
    return Case(table, folder, **options), len(table) * width, jobs


def measure(jobs_at, pattern):
    """Return each job's figures at both sizes."""
    found = {}
    for scale in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            case, values, jobs = jobs_at(scale, Path(folder))
            for name in filter(re.compile(pattern).search, jobs):
                for _ in range(2 if scale == 1 else 1):  # the very first turn compiles
                    call, start = jobs[name](case), time.process_time()
                    call()
                    seconds = time.process_time() - start
                found.setdefault(name, []).append(1e9 * seconds / values)
    return {job: " → ".join(f"{ns:.0f}" for ns in times) for job, times in found.items()}


def show(title, jobs_at, shapes, pattern):
    columns = [measure(partial(jobs_at, shape), pattern) for shape in shapes]
    names = sorted({name for column in columns for name in column}, key=list(JOBS).index)
    if names:
        print_table([title, *shapes], [[n, *(c.get(n, "") for c in columns)] for n in names])
        print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join([*SHAPES, *PANELS]))
    parser.add_argument("--learner", choices=list(CHANGES), default="adaptive")
    parser.add_argument("--jobs", default="", metavar="PATTERN", help="for their names")
    given = parser.parse_args()
    warnings.simplefilter("ignore", ftrl.FtrlWarning)
    # Ridge takes time with the square of the features, so it has few. Forecasts have no learner.
    usual = {"adaptive": [*SHAPES, *PANELS], "proximal": list(SHAPES), "ridge": ["numbers"]}
    asked = given.shapes or usual[given.learner]
    for title, jobs_at, own in [
        (given.learner, partial(model_jobs, given.learner), SHAPES),
        ("forecasts", forecast_jobs, PANELS),
    ]:
        show(title, jobs_at, [shape for shape in asked if shape in own], given.jobs)
