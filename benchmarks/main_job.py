"""The main job, side by side with Vowpal Wabbit, datatable, scikit-learn and River.

python benchmarks/main_job.py [--rows N] [--folder DIR] [JOB ...]
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click_log
import numpy as np
from timing import print_table, race

FTRL = [sys.executable, "-m", "ftrl"]
RATES = ["--alpha", "0.1", "--beta", "1", "--l1", "0", "--l2", "1"]
VW = [sys.executable, "-m", "vowpalwabbit", "--quiet"]
VW_RATES = ["--ftrl", "--ftrl_alpha", "0.1", "--ftrl_beta", "1", "--l2", "1", "-b", "22"]
VW_RATES += ["--loss_function", "logistic"]
DATATABLE = """
import pickle, sys
import datatable as dt
from datatable.models import Ftrl
table = dt.fread(sys.argv[1], columns={"click": dt.bool8})
model = Ftrl(alpha=0.1, beta=1, lambda1=0, lambda2=1, nbins=2**22)
model.fit(table[:, 1:], table[:, 0])
pickle.dump(model, open(sys.argv[2], "wb"))
"""
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*command):
    """Return a function that runs a whole process, and returns what it printed."""

    def run():
        child = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert child.returncode == 0, child.stderr
        return child.stdout

    return run


def training_cost(name, *arguments):
    """Return a row with the time and the peak memory of one run of ``ftrl train``."""
    # A child's peak starts from its parent's size, so a small process stands between.
    job = process(sys.executable, "-c", PEAK, *FTRL, "train", *arguments, "--label", "click")
    start = time.perf_counter()
    return [f"{name}: {int(job()) / 1024:.0f} MB", time.perf_counter() - start, "", "", "", ""]


def versus(ours, theirs, seconds, target):
    return [ours, seconds[ours], theirs, seconds[theirs], seconds[theirs] / seconds[ours], target]


def train_on(path, folder, *options):
    return process(*FTRL, "train", path, "--label", "click", "-o", folder / "m.ftrl", *options)


def vw_on(path, folder, *options):
    return process(*VW, *VW_RATES, "-d", path, "-f", folder / "m.vw", *options)


def train(log, folder):
    ours = {
        f"train, {kind}": train_on(log[kind], folder, *RATES) for kind in ("vw", "parquet", "csv")
    }
    for warm in ours.values():
        warm()
    peers = {
        "VW": vw_on(log["vw"], folder),
        "datatable": process(sys.executable, "-c", DATATABLE, log["csv"], folder / "m.dt"),
    }
    seconds = race(ours | peers)
    yield from (versus(job, "VW", seconds, 3 if "csv" in job else 4) for job in ours)
    yield versus("train, csv", "datatable", seconds, 4)


def predict(log, folder):
    train_on(log["csv"], folder, *RATES)(), vw_on(log["vw"], folder)()
    ours = process(*FTRL, "predict", folder / "m.ftrl", log["csv"], "-o", folder / "p.csv")
    ours()
    frozen = ["-t", "-i", folder / "m.vw", "--link", "logistic", "-p", folder / "p.txt"]
    seconds = race({"predict, csv": ours, "VW": process(*VW, "-d", log["vw"], *frozen)})
    yield versus("predict, csv", "VW", seconds, 3)


def pairs(log, folder):
    crosses = [f"--cross={a}:{b}" for a, b in itertools.combinations(click_log.CROSSED, 2)]
    quadratic = [f"-q{a}{b}" for a, b in itertools.combinations("abcdefghij", 2)]
    ours = train_on(log["csv"], folder, *RATES, *crosses)
    ours()
    seconds = race({"train, 45 pairs": ours, "VW": vw_on(log["pairs.vw"], folder, *quadratic)})
    yield versus("train, 45 pairs", "VW", seconds, 3)


def matrix(log, folder):
    from scipy import sparse
    from sklearn.linear_model import SGDClassifier

    import ftrl

    codes, y = zip(*click_log.blocks(1_000_000), strict=True)
    columns = np.concatenate([np.stack(c, 1) for c in codes]) + np.cumsum(
        [0, *click_log.LEVELS[:-1]]
    )
    starts = np.arange(0, columns.size + 1, click_log.COLUMNS, dtype=np.int32)
    X = sparse.csr_matrix((np.ones(columns.size), columns.ravel().astype(np.int32), starts))
    y = np.concatenate(y)
    ftrl.Model(ftrl.Proximal()).learn(X[:10], y[:10])
    seconds = race(
        {
            "learn, sparse matrix": lambda: ftrl.Model(ftrl.Proximal(l1=1.0)).learn(X, y),
            "scikit-learn": lambda: SGDClassifier(
                "log_loss", penalty="elasticnet", shuffle=False
            ).partial_fit(X, y, classes=[0, 1]),
        },
        repeats=5,
    )
    yield versus("learn, sparse matrix", "scikit-learn", seconds, 2)


def one_hot(row):
    return {f"{name}={value}": 1.0 for name, value in row.items()}


def single(log, folder):
    from river import linear_model, optim

    import ftrl

    table = next(click_log.tables(50_000))
    y = table["click"].to_pylist()
    for width in (click_log.COLUMNS, 10):
        rows = table.select(click_log.NAMES[:width]).to_pylist()
        # River takes numbers only. Its rows are encoded before the clock starts.
        encoded = list(map(one_hot, rows))
        ours = ftrl.Model(ftrl.Proximal())
        river = linear_model.LogisticRegression(optim.FTRLProximal(alpha=0.1))
        for row, label in zip(rows[:2], y, strict=False):
            ours.learn_one(row, label)
        for job, mine, theirs, labels, target in [
            ("learn_one", ours.learn_one, river.learn_one, [y], 5),
            ("predict_one", ours.predict_one, river.predict_proba_one, [], 1),
        ]:
            job += f", {width} columns"
            calls = {job: (mine, rows, *labels), "River": (theirs, encoded, *labels)}
            if not labels:
                calls["River, raw rows"] = lambda row, call=theirs: call(one_hot(row)), rows
            seconds = race({name: lambda c=call: list(map(*c)) for name, call in calls.items()}, 5)
            yield from (
                versus(job, peer, seconds, target if peer == "River" else "")
                for peer in list(calls)[1:]
            )


def small(log, folder):
    with open(log["csv"]) as whole:
        (folder / "small.csv").write_text("".join(itertools.islice(whole, 1001)))
    job = train_on(folder / "small.csv", folder)
    with tempfile.TemporaryDirectory() as cache:
        command = [
            *FTRL,
            "train",
            folder / "small.csv",
            "--label",
            "click",
            "-o",
            folder / "m.ftrl",
        ]
        cold = process("env", f"FTRL_CACHE_DIR={cache}", *command)
        yield ["1,000 rows, first run", race({"": cold}, 1)[""], "", "", "", "10 s"]
    job()
    seconds = race({"warm": job, "help": process(*FTRL, "--help")}, 7)
    yield ["1,000 rows", seconds["warm"], "", "", "", "0.6 s"]
    yield ["--help", seconds["help"], "", "", "", "0.15 s"]


def scaling(log, folder):
    for copies in (1, 10):
        yield training_cost(f"the log x {copies}", *[log["csv"]] * copies, *RATES)


JOBS = {job.__name__: job for job in (train, predict, pairs, matrix, single, small, scaling)}


def main(jobs, description):
    """Run the jobs named on the command line, and print their table."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(jobs))
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "ftrl-bench"))
    arguments = parser.parse_args()
    log = click_log.write_log(arguments.folder, arguments.rows)
    rows = [row for job in arguments.jobs or jobs for row in jobs[job](log, arguments.folder)]
    print_table(["Job", "Seconds", "Peer", "Peer's seconds", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main(JOBS, __doc__)
