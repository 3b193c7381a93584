"""Coverage of the default model's intervals and quantiles, on a random fifth that is held out.

python benchmarks/intervals.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table

import ftrl

TABLES = {
    "bike": ("bike_sharing/hour.csv", "cnt", ["casual", "registered"]),
    "california": ("california_housing/housing.csv", "median_house_value", []),
    "king county": ("king_county/kc_house_data.csv", "price", ["id"]),
    "medical": ("medical_costs/insurance.csv", "charges", []),
    "protein": ("protein/CASP.csv", "RMSD", []),
}
LEVELS = [0.1, 0.5, 0.9, 0.99]


def figures(frame: pd.DataFrame, label: str) -> list[str]:
    past, later = frame[len(frame) // 5 :], frame[: len(frame) // 5]
    model, y = ftrl.train(past, label=label), later[label]
    (lower, upper), predictions = model.interval(later, 0.9), model.predict(later)
    inside = y.between(lower, upper)
    quarters = inside.groupby(pd.qcut(predictions, 4).codes).mean()
    width = (upper - lower).mean() / np.ptp(np.quantile(y - predictions, [0.05, 0.95]))
    several = ftrl.train(past, label=label, quantile=LEVELS).predict(later)
    alone = ftrl.train(past, label=label, quantile=LEVELS[-1]).predict(later)
    shares = [(y <= quantiles).mean() for quantiles in (*several.T, alone)]
    covered = [f"{len(later):,}", f"{inside.mean():.1%}", f"{quarters.min():.1%}", f"{width:.2f}"]
    losses = [np.maximum(0.99 * (y - q), 0.01 * (q - y)).mean() for q in (several[:, -1], alone)]
    return [*covered, *(f"{share:.1%}" for share in shares), f"{losses[0] / losses[1]:.2f}"]


if __name__ == "__main__":
    rows = []
    for name, (file, label, leaks) in TABLES.items():
        frame = pd.read_csv(Path(sys.argv[1], file)).drop(columns=leaks)
        rows.append([name, *figures(frame.sample(frac=1, random_state=0), label)])
    header = ["Table", "Rows", "90% interval", "Worst quarter", "Width", *map(str, LEVELS)]
    print_table([*header, "0.99 alone", "Loss at 0.99, several over alone"], rows)
