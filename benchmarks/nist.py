"""Correct digits on NIST's linear regression sets, streamed one row at a time.

python benchmarks/nist.py FOLDER    (holding Norris.dat and the rest, from itl.nist.gov/div898/strd)
"""

import re
import sys
from pathlib import Path

import numpy as np
from scipy.linalg import qr, solve_triangular

import ftrl

SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
SETS += [f"Wampler{number}" for number in range(1, 6)]


def read(path):
    """Return the design matrix, the labels and the certified coefficients."""
    lines = path.read_text().splitlines()
    certified = re.findall(r"^\s*B(\d+)\s+(\S+)", "\n".join(lines[:60]), re.MULTILINE)
    powers, truth = np.array(certified, dtype=float).T
    y, *columns = np.loadtxt(lines[60:]).T
    X = columns[0][:, None] ** powers if len(columns) == 1 else np.c_[np.ones(len(y)), *columns]
    return X, y, truth


def streamed(X, y):
    q = ftrl.QuadraticFTRL(X.shape[1], strength=1e-30)
    for row, label in zip(X, y, strict=True):
        q.learn(row, label)
    return q.decision


def householder(X, y):
    Q, R = qr(X, mode="economic")
    return solve_triangular(R, Q.T @ y)


def median_digits(path, seed=0):
    """Return the worst coefficient's digits, streamed and by QR: medians over 40 row orders."""
    X, y, truth = read(path)
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(len(y)) for _ in range(40)]
    fits = np.array([[fit(X[o], y[o]) for fit in (streamed, householder)] for o in orders])
    return np.median(-np.log10(np.abs(fits / truth - 1).max(axis=2).clip(1e-15)), axis=0)


if __name__ == "__main__":
    from timing import print_table

    digits = {name: median_digits(Path(sys.argv[1]) / f"{name}.dat") for name in SETS}
    rows = [[name, *(f"{d:.1f}" for d in pair)] for name, pair in digits.items()]
    print_table(["set", "ftrl", "Householder QR"], rows)
