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
from pathlib import Path

import click_log
import tables
from timing import print_table, race

import ftrl
from ftrl.cluster import tasks
from ftrl.cluster.connection import connected
from ftrl.cluster.plan import round_ends

TABLES = "adult", "airline", "amazon", "credit", "talkingdata"
LOG_ROWS = 3_000_000


def accuracy(folder: Path, shares: int) -> None:
    """Print the held-out loss of one pass, and how much more the workers lose."""
    rows = []
    with connected(4, None, None) as cluster, tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "train.csv")
        for name in TABLES:
            table = tables.TWO_CLASS[name]
            cells, row = table.cells(folder).rename(columns={table.label: "label"}), [name]
            for frame in cells, tables.shuffled(cells):
                cut = tables.past(len(frame))
                frame[:cut].to_csv(path, index=False)
                for learner in "adaptive", "proximal":
                    alone, shared = (
                        ftrl.train(path, label="label", learner=learner, **more)
                        .evaluate(frame[cut:])
                        .loss
                        for more in ({}, {"client": cluster.client, "workers": shares})
                    )
                    row.append(f"{shared / alone - 1:+.1%}")
            rows.append(row)
    kinds = [
        f"{k}, {fifth} fifth" for fifth in ("last", "random") for k in ("adaptive", "proximal")
    ]
    print_table(["table", *kinds], rows)


def speed(folder: Path, copies: int, repeats: int) -> None:
    """Time the whole command, start-up included, with a core for each worker."""
    files = [click_log.write_log(folder, LOG_ROWS)["csv"]] * copies
    cores = sorted(os.sched_getaffinity(0))

    def train(workers: int) -> None:
        command = [sys.executable, "-m", "ftrl", "train", *files, "--label", "click", "--json"]
        done = subprocess.run(
            [*command, "--workers", str(workers), "-o", folder / "cluster.ftrl"],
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
