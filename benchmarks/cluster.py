"""Training on Dask: the loss that merging costs, the speed of two workers, and a model's traffic.

Usage: python benchmarks/cluster.py accuracy FOLDER_OF_TABLES
       python benchmarks/cluster.py speed|costs FOLDER_FOR_THE_LOG
"""

import argparse
import copy
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click_log
import pandas as pd
import tables
from timing import print_table, race

import ftrl
from ftrl.cluster import tasks
from ftrl.cluster.connection import connected
from ftrl.cluster.plan import round_ends

TABLES = "adult", "amazon", "talkingdata", "california", "bike", "covertype"
IN_TIME = "elec", "bank"
LOG_ROWS, SHORT_LOG_ROWS = 3_000_000, 500_000


def splits(folder: Path) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Yield each table, in an order whose last fifth is to be held out, and its loss."""
    for name in (*TABLES, *IN_TIME):
        table = (tables.TWO_CLASS | tables.INTERACTING)[name]
        cells = table.cells(folder).rename(columns={table.label: "label"})
        if name in IN_TIME:
            yield f"{name}, in time order", cells, table.loss
        else:
            yield name, tables.shuffled(cells), table.loss
    log = next(click_log.tables(SHORT_LOG_ROWS)).to_pandas()
    yield "simulated click log", log.rename(columns={"click": "label"}), "logistic"


def accuracy(folder: Path, shares: int) -> None:
    """Print how much more held-out loss than one machine the workers have, and merged parts."""
    rows = []
    with connected(1, None, None) as cluster, tempfile.TemporaryDirectory() as scratch:
        dask = {"client": cluster.client, "workers": shares}  # only the shares affect the model
        past, later = Path(scratch, "past.csv"), Path(scratch, "later.csv")
        for name, frame, loss in splits(folder):
            cut, train = (
                tables.past(len(frame)),
                partial(ftrl.train, past, label="label", loss=loss),
            )
            parts = []
            for part in range(shares):
                frame[part:cut:shares].to_csv(past, index=False)
                parts.append(train())
            frame[:cut].to_csv(past, index=False)
            frame[cut:].to_csv(later, index=False)
            alone, *others = (
                model.evaluate(later).loss
                for model in (train(), train(**dask), ftrl.merge(parts), parts[0])
            )
            rows.append([name, f"{cut:,}", *(f"{other / alone - 1:+.1%}" for other in others)])
    print_table(["table", "rows", "workers", "merged parts", "one part"], rows)


def speed(folder: Path, copies: int, repeats: int) -> None:
    """Time the whole command, start-up included, with a core for each worker."""
    log = click_log.write_log(folder, LOG_ROWS)["csv"].absolute()
    files = [folder / f"copy={n}" / "log.csv" for n in range(copies)]  # or they would be skipped
    for path in files:
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        path.hardlink_to(log)
    cores = sorted(os.sched_getaffinity(0))

    def train(workers: int) -> None:
        command = [sys.executable, "-m", "ftrl", "train", *files, "--label", "click", "--json"]
        done = subprocess.run(
            [
                *command,
                "--ignore",
                "copy",
                "--workers",
                str(workers),
                "-o",
                folder / "cluster.ftrl",
            ],
            preexec_fn=lambda: os.sched_setaffinity(0, cores[:workers]),
            capture_output=True,
            check=True,
        )
        assert json.loads(done.stdout)["rows"] == copies * LOG_ROWS

    one, two = race({"one": lambda: train(1), "two": lambda: train(2)}, repeats).values()
    print_table(
        ["rows", "one worker, s", "two workers, s", "speed-up"],
        [[f"{copies * LOG_ROWS:,}", one, two, one / two]],
    )


def peak_memory() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def costs(folder: Path) -> None:
    """Print what the estimate for a large cluster is built on."""
    log = click_log.write_log(folder, LOG_ROWS)["csv"]
    ftrl.train(next(click_log.tables(1000)), label="click")  # loads the kernels
    model = ftrl.train(log, label="click", threads=1)
    features, outcome = len(model.core.vocabulary), tasks.Outcome(model.__getstate__())
    with connected(1, None, None) as cluster:
        client = cluster.client
        (idle,) = client.run(peak_memory).values()
        held = client.submit(copy.copy, outcome)
        for _ in range(2):  # the first loads the kernels
            began = time.perf_counter()
            client.submit(tasks.join, held, held, held, pure=False).exception()
            seconds = time.perf_counter() - began
        (peak,) = client.run(peak_memory).values()
    figures = {
        "features": f"{features:,}",
        "rows a second, one core": f"{model.summary.rows / model.summary.seconds:,.0f}",
        "bytes of CSV a row": log.stat().st_size / LOG_ROWS,
        "bytes a feature, in transit": len(outcome.model) / features,
        # A real join holds three different models, where this one held the same three times.
        "bytes a feature, at a join's peak": (peak - idle + 2 * len(outcome.model)) / features,
        "µs a feature, for a join": seconds / features * 1e6,
        "rounds for 10 billion rows": len(round_ends(1e10, 0)) - 1,
    }
    print_table(["figure", "value"], [list(item) for item in figures.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "speed", "costs"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shares", type=int, default=4)
    parser.add_argument("--copies", type=int, default=30, help="times that the log is read")
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    if given.what == "accuracy":
        accuracy(given.folder, given.shares)
    elif given.what == "speed":
        speed(given.folder, given.copies, given.repeats)
    else:
        costs(given.folder)
