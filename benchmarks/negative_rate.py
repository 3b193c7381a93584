"""Held-out log loss after training on 2% of the negatives, over that of training on everything.

python benchmarks/negative_rate.py [TALKINGDATA.csv]
"""

import sys

import numpy as np
import pandas as pd
from timing import print_table

import ftrl

RATE, SEEDS = 0.02, 5


def simulated(rows, share):
    """Return a log of five categories and a number, in which about ``share`` of rows are clicks."""
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=rows)}
    score = 0.5 * columns["x"]
    for levels in 4, 24, 100, 1_000, 20_000:
        drawn = columns[f"c{levels}"] = (levels ** rng.random(rows)).astype(int)
        score = score + 0.5 * rng.normal(size=levels)[drawn]
    odds = np.exp(score) * share / np.exp(score).mean()
    return pd.DataFrame(columns | {"y": (rng.random(rows) < odds / (1 + odds)).astype(int)})


def compare(name, table, **options):
    cut = len(table) * 4 // 5
    past, future = table[:cut], table[cut:]
    full, ratios = ftrl.train(past, label="y", **options).evaluate(future).loss, [[], []]
    for seed in range(SEEDS):
        kept = past[(past.y == 1) | (np.random.default_rng(seed).random(cut) < RATE)]
        model = ftrl.train(kept, label="y", negative_rate=RATE, **options)
        weighted = ftrl.train(kept, label="y", weight=np.where(kept.y, 1, 1 / RATE), **options)
        for own, each in zip(ratios, (model, weighted), strict=True):
            own.append(each.evaluate(future).loss / full)
    figures = float(np.median(ratios[0])), max(ratios[0]), float(np.median(ratios[1]))
    return [name, f"{cut:,}", f"{past.y.sum():,}", full, *figures]


def main():
    ids = [f"c{levels}" for levels in (4, 24, 100, 1_000, 20_000)]
    rows = [
        compare(f"Simulated, {share:.1%} clicks", simulated(1_000_000, share), categorical=ids)
        for share in (0.002, 0.01)
    ]
    for path in sys.argv[1:]:
        table = pd.read_csv(path).drop(columns="attributed_time")  # it gives the label away
        rows.append(compare("TalkingData", table.rename(columns={"is_attributed": "y"})))
    header = ["Data", "Rows", "Positives", "Loss on everything", "Median ratio", "Worst"]
    print_table([*header, "Median with weights instead"], rows)


if __name__ == "__main__":
    main()
