"""Unusual shapes of input through each interface, with the default learner unless it is named.

python benchmarks/corners.py [--scale 10] [--only-csv] [SHAPE ...]

Each job is timed in this process, as nanoseconds for each value. Where VW can do the same job from
text, its whole process is timed beside it, less the time that it takes on an empty file.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import click_log
import numpy as np
import polars as pl
from timing import print_table, race

import ftrl

RANDOM = np.random.default_rng(7)


def categories(scale):
    return pl.concat(map(pl.from_arrow, click_log.tables(100_000 * scale, 5))).rename(
        {"click": "y"}
    )


def numbers(scale, rows=100_000, width=40):
    X = RANDOM.normal(size=(rows * scale, width)) * 10.0 ** RANDOM.integers(-2, 5, width)
    y = (X[:, :5] / X[:, :5].std(0)).sum(1) + RANDOM.logistic(size=len(X)) > 0
    return pl.from_numpy(X).with_columns(y=y.astype(np.int8))


def integers(scale):
    X = RANDOM.zipf(1.5, size=(100_000 * scale, 40)) % 100_000
    return pl.from_numpy(X).with_columns(
        y=(X[:, 0] + RANDOM.integers(2, size=len(X)) > 2).astype(np.int8)
    )


def wide(scale):
    return numbers(scale, 800, 5_000).with_columns(pl.exclude("y").round(3))


def text(scale, rows=8_000, length=500):
    words = np.array(
        [
            "".join(RANDOM.choice(list("abcdefghijklmnop"), n))
            for n in RANDOM.integers(2, 12, 50_000)
        ]
    )
    picks = RANDOM.zipf(1.2, size=(rows * scale, length)) % len(words)
    y = ((picks == 20).sum(1) > length // 250).astype(np.int8)
    return pl.DataFrame({"body": [" ".join(row) for row in words[picks].tolist()], "y": y})


def classes(scale, count=100):
    table = categories(-(-scale // 5)).head(20_000 * scale)[:, :11]
    noise = pl.Series(RANDOM.integers(count // 4, size=len(table)))
    table = table.with_columns(
        y="k" + (((pl.col("c9").hash() % count).cast(int) + noise) % count).cast(str)
    )
    assert table["y"].n_unique() == count
    return table


SHAPES = {shape.__name__: shape for shape in (categories, numbers, integers, wide, text, classes)}


VW_OPTIONS = {"classes": ["--oaa", "100"]}


def write_vw(shape, table, path):
    features = table.drop("y")
    label = pl.col("y").str.slice(1).cast(int) + 1 if shape == "classes" else 2 * pl.col("y") - 1
    mark = ":" if shape in ("numbers", "wide") else "="
    cells = [
        pl.col(n) if shape == "text" else f"{n[-5:]}{mark}" + pl.col(n).cast(str)
        for n in features.columns
    ]
    lines = table.select(pl.concat_str(label, pl.lit("|f"), *cells, separator=" "))
    lines.write_csv(path, include_header=False, quote_style="never")


def write_shape(folder, shape, scale=20):
    """Write a shape as CSV and as VW text, unless it is there already."""
    csv, vw = (folder / f"{shape}-{scale}.{kind}" for kind in ("csv", "vw"))
    if not vw.exists():
        folder.mkdir(parents=True, exist_ok=True)
        table = SHAPES[shape](scale)
        table.write_csv(csv), write_vw(shape, table, vw)
    return csv, vw


def vw_seconds(shape, table, folder):
    write_vw(shape, table, folder / "t.vw")
    (folder / "none.vw").touch()
    command = [sys.executable, "-m", "vowpalwabbit", "--quiet", "--ftrl", "-b", "22"]
    command += ["--loss_function", "logistic", *VW_OPTIONS.get(shape, []), "-d"]
    seconds = race(
        {
            n: lambda n=n: subprocess.run([*command, folder / n], check=True)
            for n in ("t.vw", "none.vw")
        }
    )
    return seconds["t.vw"] - seconds["none.vw"]


def measure(shape, scale, folder, only_csv):
    table = SHAPES[shape](scale)
    values = len(table) * (500 if shape == "text" else table.width - 1)
    table.write_csv(folder / "t.csv")
    options = {"label": "y", "text": "body" if shape == "text" else None, "passes": 1}
    peer, model = vw_seconds(shape, table, folder), ftrl.train(folder / "t.csv", **options)
    jobs = {"csv": lambda: ftrl.train(folder / "t.csv", **options)}
    if not only_csv:
        jobs |= other_jobs(table, model, folder, options)
    seconds = race(jobs, 5) | {"VW": peer}
    return list(seconds), [shape, *(round(1e9 * time / values, 1) for time in seconds.values())]


def other_jobs(table, model, folder, options):
    table.write_parquet(folder / "t.parquet"), table.write_ndjson(folder / "t.jsonl")
    sources = {kind: folder / f"t.{kind}" for kind in ("parquet", "jsonl")}
    sources |= {"Polars": table, "pandas": table.to_pandas(), "dicts": table.to_dicts()}
    jobs = {kind: lambda data=data: ftrl.train(data, **options) for kind, data in sources.items()}
    jobs["csv, proximal"] = lambda: ftrl.train(folder / "t.csv", learner="proximal", **options)
    jobs["vw, proximal"] = lambda: ftrl.train(
        folder / "t.vw", learner="proximal", loss=model.core.labels.loss.name
    )
    jobs["predict"] = lambda: model.write_predictions(folder / "t.csv", folder / "p.csv")
    jobs["export"] = lambda: model.export(folder / "w.parquet")
    return jobs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--only-csv", action="store_true", help="time only training from CSV")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = [
            measure(shape, arguments.scale, Path(scratch), arguments.only_csv)
            for shape in arguments.shapes or SHAPES
        ]
    print_table(["ns a value", *found[0][0]], [row for _, row in found])
