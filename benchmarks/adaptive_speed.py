"""The default learner's speed, side by side with one Vowpal Wabbit run and with River.

python benchmarks/adaptive_speed.py [--rows N] [--folder DIR] [JOB ...]
"""

import click_log
import numpy as np
import pyarrow as pa
import pyarrow.csv
from main_job import main, one_hot, train_on, training_cost, versus, vw_on
from timing import race


def log(paths, folder):
    ours = {
        "default": train_on(paths["csv"], folder),
        "--ahead 1": train_on(paths["csv"], folder, "--ahead", 1),
    }
    ours["default"]()
    seconds = race(ours | {"VW": vw_on(paths["vw"], folder)})
    yield from (versus(job, "VW", seconds, 2 if job == "default" else "") for job in ours)


def numbers(paths, folder):
    """A million rows of 20 amounts. VW takes each as it is, or as a token and a ready-made bin."""
    csv, vw, binned = (folder / f"numbers.{kind}" for kind in ("csv", "vw", "bins.vw"))
    if not binned.exists():
        random = np.random.default_rng(0)
        X = random.lognormal(3, 1, (1_000_000, 20)).round(2)
        y = (np.log(X) - 3) @ random.normal(0, 0.3, 20) > random.logistic(size=len(X))
        names = [f"n{i}" for i in range(20)]
        pyarrow.csv.write_csv(pa.table([y * 1, *X.T.copy()], ["click", *names]), csv)
        np.savetxt(vw, np.c_[2 * y - 1, X], " ".join(["%d |", *(f"{n}:%.2f" for n in names)]))
        bins = np.searchsorted(np.quantile(X, np.arange(1, 16) / 16), X)
        tokens = [f"{n}=%.2f" for n in names] + [f"{n}~%d" for n in names]
        np.savetxt(binned, np.c_[2 * y - 1, X, bins], " ".join(["%d |", *tokens]))
    ours = train_on(csv, folder)
    ours()
    peers = {"VW, raw values": vw_on(vw, folder), "VW, tokens and bins": vw_on(binned, folder)}
    seconds = race({"20 numbers": ours, **peers})
    yield from (versus("20 numbers", peer, seconds, "") for peer in peers)


def crosses(paths, folder):
    options = paths["csv"], "--cross", "auto", "-o", folder / "m.ftrl"
    training_cost("to compile", *options)
    yield training_cost("--cross auto", *options)


def single(paths, folder):
    from river import linear_model, optim

    import ftrl

    table = next(click_log.tables(50_000))
    y, rows = table["click"].to_pylist(), table.select(click_log.NAMES).to_pylist()
    encoded = list(map(one_hot, rows))
    ours, river = ftrl.Model(), linear_model.LogisticRegression(optim.FTRLProximal(alpha=0.1))
    list(map(ours.learn_one, rows[:2], y))
    seconds = race(
        {
            "learn_one": lambda: list(map(ours.learn_one, rows, y)),
            "River": lambda: list(map(river.learn_one, encoded, y)),
        }
    )
    yield versus("learn_one", "River", seconds, 5)


JOBS = {job.__name__: job for job in (log, numbers, crosses, single)}

if __name__ == "__main__":
    main(JOBS, __doc__)
