"""Progressive loss and CPU time with room for a fifth of the ids, over those with no cap.

python benchmarks/eviction.py [ALGEBRA05.csv] [--rows 1000000]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table

import ftrl

DAYS = 30
LEARNERS = {
    "Default": {},
    "`--cross none`": {"cross": "none"},
    "Proximal": {"learner": "proximal"},
}


def month_of_churn(rows):
    """Return a click log in which ads run for about two days, users stay a week, and sites last."""
    rng, when = np.random.default_rng(0), np.arange(rows) / rows
    columns, score = {}, -2.0
    for name, count, days in ("ad", rows // 30, 2), ("user", rows // 4, 7), ("site", 2000, 1000):
        births = np.sort(rng.uniform(-days / DAYS, 1, count))
        ends, popularity = (
            births + rng.exponential(days / DAYS, count),
            rng.lognormal(0, 1.5, count),
        )
        drawn = []
        for hour in np.array_split(when, DAYS * 24):
            shares = np.cumsum(popularity * ((births <= hour[0]) & (hour[0] < ends)))
            drawn.append(shares.searchsorted(shares[-1] * rng.random(len(hour)), "right"))
        ids = np.concatenate(drawn)
        columns[name] = np.char.add(name[0], ids.astype(str))
        score = score + 0.7 * rng.normal(size=count)[ids]
    return pd.DataFrame(columns | {"click": (score + rng.logistic(size=rows) > 0).astype(int)})


def compare(name, path, table, label, repeats):
    ids = int(table.drop(columns=label).nunique().sum())
    for learner, options in LEARNERS.items():
        losses, seconds = {}, {None: [], ids // 5: []}
        for cap in [*seconds] * (repeats + 1):  # the first of each loads the kernels
            began = time.process_time()
            model = ftrl.train(path, label=label, max_features=cap, shuffle=False, **options)
            seconds[cap].append(time.process_time() - began)
            losses[cap] = model.summary.loss
        whole, capped = (statistics.median(times[1:]) for times in seconds.values())
        more = losses[ids // 5] / losses[None] - 1
        yield [name, f"{ids:,}", learner, losses[None], f"{more:+.2%}", whole, capped / whole]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algebra", nargs="?")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments, rows = parser.parse_args(), []
    logs = {"A month of churn": (month_of_churn(arguments.rows), "click")}
    if arguments.algebra:
        logs["Algebra"] = pd.read_csv(arguments.algebra).drop(columns="timestamp"), "correct"
    with tempfile.TemporaryDirectory() as folder:
        for name, (table, label) in logs.items():
            table.to_csv(path := Path(folder, "log.csv"), index=False)
            rows += compare(name, path, table, label, arguments.repeats)
    print_table(
        ["Log", "Ids", "Learner", "Loss", "With the cap", "CPU seconds", "With the cap"], rows
    )


if __name__ == "__main__":
    main()
