"""Small tables, and ways to run the command line, for the tests of models."""

import csv
import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import numpy as np

import ftrl
from ftrl.cli import run
from ftrl.io import batches
from ftrl.io.files import streams
from ftrl.model.training import shuffling

PLAIN = {"alpha": 0.5, "beta": 1.0, "l1": 0.0, "l2": 0.0}
PROGRAM = [sys.executable, "-m", "ftrl"]


def clicks(count=300, seed=0):
    """Rows with every common kind of cell, and a label that depends on them."""
    rng = np.random.default_rng(seed)
    cities = ["New York", "a|b", "12:30", "Zürich", 'say "hi", ok', "007", "7", None]
    rows = []
    for _ in range(count):
        city, price = cities[rng.integers(8)], float(rng.lognormal(8, 2))
        score = (city == "New York") * 2 + (price > 3000) * 2 - 1.5
        rows.append(
            {
                "city": city,
                "user": int(rng.integers(1000, 1020)),
                "price": None if rng.random() < 0.1 else price,
                "member": bool(rng.integers(2)),
                "y": int(rng.random() < 1 / (1 + np.exp(-score))),
            }
        )
    return rows


def csv_text(rows, **dialect):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def write(path, contents):
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def vw_file(folder, rows, name="rows.vw"):
    return write(folder / name, "\n".join(rows.split(" ; ")) + "\n")


def column(path, name="prediction"):
    with open(path, newline="", encoding="utf-8") as file:
        return [row[name] for row in csv.DictReader(file)]


def progressive(data, folder, **options):
    ftrl.train(data, predictions=folder / "progressive.csv", **options)
    return np.array(column(folder / "progressive.csv"), float)


def cut_batches(monkeypatch, size):
    """Make reading and shuffling work on about ``size`` cells at a time."""
    monkeypatch.setattr(streams, "BLOCK_BYTES", 8 * size)
    monkeypatch.setattr(batches, "BATCH_CELLS", size)
    monkeypatch.setattr(shuffling, "RUN_VALUES", 20 * size)


def same_bits(one, other):
    return one.weights() == other.weights() and len(one.weights()) > 0


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def cli(*arguments):
    """Run a command in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        status = run(list(map(str, arguments)))
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def program(*arguments, **options):
    """Run a command in a process of its own."""
    command = [*PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    return Result(done.returncode, done.stdout, re.sub("(?m)^Compiling .*\n", "", done.stderr))
