"""The default against LightGBM, on the rows that follow those learned, in the order of time.

python benchmarks/later_rows.py DATA_FOLDER
"""

import statistics
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from boosting_peers import lightgbm, typed
from tables import OTHER, TWO_CLASS, Table, labels, mean_loss, shuffled
from timing import print_table

import ftrl

TABLES = {
    **{name: TWO_CLASS[name] for name in ("bank", "bank-additional", "elec", "fraud", "weather")},
    **{name: OTHER[name] for name in ("bike", "pollution")},
    "ett": Table("ett/ETTh1.csv", "OT", "squared"),
    "metro": Table(
        "metro_traffic/Metro_Interstate_Traffic_Volume.csv", "traffic_volume", "squared"
    ),
    "ridership": Table(
        "ridership/daily_boardings.csv", "total_rides", "squared", leaks=("bus", "rail_boardings")
    ),
}
DATES = {"dteday", "date", "date_time", "service_date"}
TENTHS = range(5, 10)  # of a table that are learned. The next one is predicted


def with_calendar(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace a date by numbers that LightGBM can use."""
    for name in DATES.intersection(frame):
        times = pd.to_datetime(frame[name], errors="coerce")
        if times.dt.year.between(1900, 2100).all():
            parts = times.astype("int64"), times.dt.hour, times.dt.weekday, times.dt.month
            calendar = {f"{name} {i}": part.astype(str) for i, part in enumerate(parts)}
            frame = frame.drop(columns=name).assign(**calendar)
    return frame


def ratios(table: Table, frame: pd.DataFrame) -> list[float]:
    """Return our loss over LightGBM's, on each tenth that is predicted."""
    X, y, found = typed(table, with_calendar(frame)), labels(table, frame), []
    for tenths in TENTHS:
        cut, end = (len(frame) * count // 10 for count in (tenths, tenths + 1))
        order = shuffled(pd.DataFrame({"row": range(cut)})).row  # so it stops on a random tenth
        peer = lightgbm(table, X.iloc[order], y[order])
        is_amount = table.loss == "squared"
        theirs = peer.predict(X[cut:end]) if is_amount else peer.predict_proba(X[cut:end])[:, 1]
        ours = ftrl.train(frame[:cut], label=table.label).predict(frame[cut:end])
        found.append(mean_loss(table, y[cut:end], ours) / mean_loss(table, y[cut:end], theirs))
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = {name: ratios(table, table.cells(Path(sys.argv[1]))) for name, table in TABLES.items()}
    found["**all**"] = list(np.concatenate(list(found.values())))
    summaries = statistics.geometric_mean, statistics.median, max
    rows = [[name, *(f"{of(own):.2f}" for of in summaries)] for name, own in found.items()]
    print_table(["÷ LightGBM", "Geometric mean", "Median", "Worst"], rows)
