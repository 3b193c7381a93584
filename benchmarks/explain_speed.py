"""What explanations cost, in training passes over the same million rows.

python benchmarks/explain_speed.py [--rows N] [--folder DIR] [--command-line] [JOB ...]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import click_log
import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import print_table, race

import ftrl
from ftrl._native.arrays import aligned_zeros
from ftrl._native.compile import loop
from ftrl._native.gathering import gather, rest, scatter
from ftrl._native.intrinsics import prefetch, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, load, store
from ftrl.learners.proximal import state as proximal
from ftrl.maths import scores
from ftrl.maths.formulas import clip, proximal_step


@loop
def learn_without_certificate(batch, state, rates, loss, work, out):
    starts, slots, _, values, labels, weights, offsets = batch
    for row in range(len(labels)):
        start, length = starts[row], starts[row + 1] - starts[row]
        own = slice(u(start), u(start + length))
        its_slots, its_values = slots[own], values[own]
        later = u(min(start + proximal._AHEAD, len(slots) - length))
        for i in range(length):
            prefetch(state, 2 * signed(slots[later + u(i)]))
        for j in range(0, length, LANES):
            z, rho = gather(state, its_slots, j, 0)
            w = proximal.weight_of(z, rho, rates)
            store(work, 0, j, z), store(work, 1, j, rho), store(work, 2, j, w)
            store(work, 3, j, w * rest(its_values, j))
        out[row, 0] = score = offsets[row] + proximal._sum(work[3], length + 7 & ~7)
        slope = weights[row] * scores.slope(loss, score, labels[row])
        for j in range(0, length, LANES):
            g = clip(slope * rest(its_values, j), proximal.STEEPEST)
            z, rho = proximal_step(
                load(work, 0, j), load(work, 1, j), load(work, 2, j), g, rates[0]
            )
            scatter(state, its_slots, j, 0, z, rho)


class BareState(proximal.ProximalState):
    def bind(self, batch, out, longest):
        others = self.rates, self.loss.code, aligned_zeros(4, longest + 15 & ~7), out
        return learn_without_certificate, (tuple(batch), self.state[:, 0], *others)


class Bare(ftrl.Proximal):
    """FTRL-Proximal that keeps two numbers for each feature, and no sums."""

    def start(self, loss):
        state = BareState(self.rates, loss)
        state.state = np.zeros((0, 1, 2))
        return state


def write_files(folder: Path, kind: str, rows: int) -> list[Path]:
    """Write yesterday's rows, today's, and a tenth as many to judge by."""
    paths = [folder / f"explain-{kind}-{rows}-{seed}.csv" for seed in range(3)]
    for seed, (path, count) in enumerate(zip(paths, [rows, rows, rows // 10], strict=True)):
        if path.exists():
            continue
        if kind == "log":
            table = pa.concat_tables(click_log.tables(count, seed))
        else:
            X = np.random.default_rng(seed).normal(size=(21, count))
            columns = [X.sum(axis=0).round(3), *X[1:].round(3)]
            table = pa.table(columns, ["click", *(f"x{i}" for i in range(20))])
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return paths


def command(*arguments) -> None:
    subprocess.run(
        [sys.executable, "-m", "ftrl", *map(str, arguments)], check=True, capture_output=True
    )


def explanations(given, folder: Path, kind: str, settings: dict, other: dict) -> list[list]:
    before, after, test = write_files(given.folder, kind, given.rows)
    old, new, out = (folder / name for name in ("old.ftrl", "new.ftrl", "out.csv"))
    ftrl.train(before, label="click", output=old, **other)
    flags = [f"--{name}={value}" for name, value in settings.items()]
    jobs = {
        "one pass": lambda: ftrl.train(after, label="click", output=new, **settings),
        "influence on a row": lambda: ftrl.explain(new, test, 1),
        "influence on a file": lambda: ftrl.explain(new, test),
        "diff": lambda: ftrl.diff(old, new, test, output=out),
        "diff on every row": lambda: ftrl.diff(old, new, after, output=out),
    }
    if given.command_line:
        jobs = {
            "one pass": lambda: command("train", after, "--label", "click", "-o", new, *flags),
            "influence on a row": lambda: command("explain", new, test, "--row", 1),
            "influence on a file": lambda: command("explain", new, test),
            "diff": lambda: command("diff", old, new, test, "-o", out),
            "diff on every row": lambda: command("diff", old, new, after, "-o", out),
        }
    race(jobs, 1)
    one_pass, *seconds = race(jobs, given.repeats).values()
    return [settings["learner"], one_pass, *(f"{s / one_pass:.2f}" for s in seconds)]


def certificate(given, folder: Path, l1: float) -> list:
    path = write_files(given.folder, "log", given.rows)[0]
    jobs = {
        kind: lambda kind=kind: ftrl.train(
            path, label="click", learner=kind(l1=l1), output=folder / "m"
        )
        for kind in (Bare, ftrl.Proximal)
    }
    race(jobs, 1)
    bare, kept = race(jobs, 3 * given.repeats).values()
    return [l1, bare, kept, f"{kept / bare - 1:.1%}"]


LEARNERS = {  # the data, today's settings, and yesterday's
    "proximal": ("log", {"learner": "proximal"}, {"alpha": 0.05}),
    "adaptive": ("log", {"learner": "adaptive"}, {"sparsity": 0.5}),
    "ridge": ("numbers", {"learner": "ridge"}, {"learner": "ridge", "ignore": "x0"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[*LEARNERS, "certificate"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "ftrl-bench"))
    parser.add_argument("--command-line", action="store_true", help="time whole processes")
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["learner", "one pass, s", "explain a row", "explain a file", "diff", "diff, all rows"],
            [explanations(given, Path(folder), *LEARNERS[j]) for j in given.jobs if j in LEARNERS],
        )
        if "certificate" in given.jobs:
            rows = [certificate(given, Path(folder), l1) for l1 in (0.0, 1.0)]
            print_table(["l1", "without, s", "with the certificate, s", "more"], rows)


if __name__ == "__main__":
    main()
