"""Every job on a model, for each learner and shape of input, and again at ten times the size.

python benchmarks/growth.py [--learner NAME] [--jobs PATTERN] [SHAPE ...]

Each shape grows in the direction that is unusual about it. Times are CPU nanoseconds for each value
of the input (and each class), so a job that grows with its input has the same figure at both sizes.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import corners
import polars as pl
from timing import print_table

import ftrl

# For each shape, a table of about a million values times the scale, and the values in a row.
SHAPES = {
    "categories": lambda scale: (corners.categories(-(-scale // 4)).head(25_000 * scale), 39),
    "numbers": lambda scale: (corners.numbers(scale, 25_000), 40),
    "wide": lambda scale: (corners.numbers(1, 2_000, 500 * scale), 500 * scale),
    "text": lambda scale: (corners.text(1, 2_000, 500 * scale), 500 * scale),
    "classes": lambda scale: (corners.classes(1, 100 * scale).head(4_000), 1_000 * scale),
}
RIDGE_SHAPES = ["numbers"]


def cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def jobs_of(learner, table, folder, pattern):
    """Return each job by name, for a model of the first half of a table and one of all of it."""
    half, whole, out = folder / "half.csv", folder / "whole.csv", folder / "out.csv"
    table.head(len(table) // 2).write_csv(half), table.write_csv(whole)
    options = {"label": "y", "learner": learner, "text": "body" if "body" in table else None}
    if table["y"].dtype == pl.String:
        options["loss"] = "softmax"
    changed = {"adaptive": {"sparsity": 0.1}, "proximal": {"l1": 0.1}, "ridge": {"strength": 1}}
    old = re.search(pattern, "diff") and ftrl.train(half, **options, **changed[learner])
    model = ftrl.train(whole, **options, output=folder / "m.ftrl")
    jobs = {
        "train": lambda: ftrl.train(whole, **options),
        "train --shuffle": lambda: ftrl.train(whole, shuffle=True, **options),
        "train --predictions": lambda: ftrl.train(whole, predictions=out, **options),
        "predict": lambda: model.write_predictions(whole, out),
        "evaluate": lambda: model.evaluate(whole),
        "evaluate --by": lambda: model.evaluate(whole, by=table.columns[0]),
        "evaluate --against": lambda: model.evaluate(whole, against=folder / "m.ftrl"),
        "contributions": lambda: model.contributions(whole),
        "effects": lambda: model.effects(whole),
        "scorer": model.scorer,
        "export to ONNX": lambda: model.export(folder / "m.onnx"),
        "save": lambda: model.save(folder / "m.ftrl"),
        "load": lambda: ftrl.load(folder / "m.ftrl"),
        "inspect": model.describe,
        "weights": model.weights,
        "export": lambda: model.export(out),
        "merge": lambda: ftrl.merge(model, model),
        "explain --no-replay": lambda: ftrl.explain(model, whole, 1, replay=False),
        "explain --row": lambda: ftrl.explain(model, whole, 1),
        "explain": lambda: ftrl.explain(model, half),
        "diff": lambda: ftrl.diff(old, model, half, output=out),
        "report": lambda: ftrl.report(model, folder / "report.html"),
    }
    if learner == "adaptive":
        jobs["train --ahead 1"] = lambda: ftrl.train(whole, ahead=1, **options)
        jobs["train --cross none"] = lambda: ftrl.train(whole, cross="none", **options)
    if learner == "proximal":
        jobs["regret"] = lambda: ftrl.certificate(model)
        jobs["regret --curve"] = lambda: ftrl.certificate(model, curve=True)
    if learner == "ridge":
        jobs["predict --interval"] = lambda: model.write_predictions(whole, out, interval=0.9)
        jobs["remove"] = lambda: ftrl.load(folder / "m.ftrl").remove(half)
        jobs["blend"] = lambda: ftrl.blend(whole, "y")
        jobs["blend --convex"] = lambda: ftrl.blend(whole, "y", convex=True)
    if table[:, 0].n_unique() > 100:
        del jobs["evaluate --by"]
    if "body" in table:  # a graph cannot split text
        del jobs["export to ONNX"]
    return {name: job for name, job in jobs.items() if re.search(pattern, name)}


def measure(learner, shape, folder, pattern):
    """Return each job's figures at both sizes."""
    found = {}
    for scale in 1, 10:
        table, width = SHAPES[shape](scale)
        for name, job in jobs_of(learner, table, folder, pattern).items():
            if scale == 1:
                job()  # to compile
            found.setdefault(name, []).append(1e9 * cpu_seconds(job) / (len(table) * width))
    return {job: " → ".join(f"{ns:.0f}" for ns in times) for job, times in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--learner", choices=["adaptive", "proximal", "ridge"])
    parser.add_argument("--jobs", default="", metavar="PATTERN", help="for their names")
    arguments = parser.parse_args()
    for learner in [arguments.learner] if arguments.learner else ["adaptive", "proximal", "ridge"]:
        shapes = RIDGE_SHAPES if learner == "ridge" else arguments.shapes or list(SHAPES)
        with tempfile.TemporaryDirectory() as scratch:
            columns = [measure(learner, shape, Path(scratch), arguments.jobs) for shape in shapes]
        print_table(
            [learner, *shapes], [[job, *(c.get(job, "") for c in columns)] for job in columns[0]]
        )
        print()
