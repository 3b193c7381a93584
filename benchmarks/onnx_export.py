"""ONNX Runtime against ``predict``, on the public tables with missing, unseen and far-out values.

    python benchmarks/onnx_export.py FOLDER [--rows N] [--learner NAME] [--only TABLE...]

Both read the same CSV file. The error is relative for predictions above 1. Times are CPU times.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import tables
from timing import print_table

import ftrl

TESTED = 500  # rows, each of which is also tested with about a third of its cells disturbed
FACTORS = [-1e6, -1, 0, 1.001, 37, 1e9]
TABLES = tables.TWO_CLASS | tables.OTHER | tables.INTERACTING
TABLES |= {  # as plain tables, with no --time and no --list
    "algebra": tables.Table("algebra/algebra05.csv", "correct"),
    "traffic": tables.Table(
        "metro_traffic/Metro_Interstate_Traffic_Volume.csv", "traffic_volume", "poisson"
    ),
    "ett": tables.Table("ett/ETTh1.csv", "OT", "squared"),
    "ridership": tables.Table("ridership/daily_boardings.csv", "total_rides", "squared"),
    "employment": tables.Table("us_employment/employment.csv", "employed", "squared"),
    "opera": tables.Table("opera/regional_forecasts.csv", "Load", "squared"),
}


def disturbed(cells, roles):
    rng, cells = np.random.default_rng(0), cells.copy()
    for name, column in cells.items():
        numbers, draw = pd.to_numeric(column, errors="coerce"), rng.random(len(cells))
        far = (numbers * rng.choice(FACTORS, len(cells))).map("{:.12g}".format)
        if roles.get(name) in ("categorical", "date"):
            far = "2041-02-03 04:05"
        cells[name] = column.where(draw > 0.2, far).where(draw < 0.9, "")
    return cells


def as_input(column, kind, role):
    if kind == "tensor(string)":
        return column.str.strip().to_numpy(object)
    if role == "date":
        times = pd.to_datetime(column, format="mixed")
        return (times - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    return np.array([float(cell) for cell in column.where(pd.to_numeric(column, "coerce").notna())])


def compare(table, cells, folder, learner):
    cut, graph = tables.past(len(cells)), folder / "model.onnx"
    cells[:cut].to_csv(folder / "past.csv", index=False)
    options = {"label": table.label, "loss": table.loss, "header": True, "learner": learner}
    model = ftrl.train(folder / "past.csv", threads=1, **options)
    model.export(graph)
    later = cells[cut : cut + TESTED].drop(columns=table.label)
    later = pd.concat([later, disturbed(later, model.roles)])
    later.to_csv(folder / "later.csv", index=False)
    expected = model.predict(folder / "later.csv", header=True)

    threads = onnxruntime.SessionOptions()
    threads.intra_op_num_threads = 1
    session, roles = onnxruntime.InferenceSession(graph, threads), model.roles
    inputs = {i.name: as_input(later[i.name], i.type, roles[i.name]) for i in session.get_inputs()}
    began = time.process_time()
    (found,) = session.run(None, inputs)
    together = time.process_time()
    for row in range(20):
        session.run(None, {name: values[row : row + 1] for name, values in inputs.items()})
    seconds = (together - began) / len(later), (time.process_time() - together) / 20
    error = np.max(np.abs(found - expected) / np.maximum(np.abs(expected), 1))
    added = model.describe(0)["added"]
    parts = [f"{added['trees']} trees"] if added.get("trees") else []
    parts += ["factors"] * bool(added.get("factors"))
    size, times = f"{graph.stat().st_size / 1e6:.1f}", (round(each * 1e6) for each in seconds)
    return [f"{cut:,}", ", ".join(parts), f"{error:.0e}", size, *times]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000, help="of each table, at most")
    parser.add_argument("--learner", default="adaptive")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, metavar="TABLE")
    options, results = parser.parse_args(), []
    warnings.simplefilter("ignore", ftrl.FtrlWarning)
    for name, table in ((name, TABLES[name]) for name in options.only):
        if options.learner != "ridge" or table.loss == "squared":
            cells = tables.shuffled(table.cells(options.folder))[: options.rows]
            with tempfile.TemporaryDirectory() as folder:
                try:
                    results.append([name, *compare(table, cells, Path(folder), options.learner)])
                except ftrl.FtrlError as error:
                    results.append([name, str(error)])
    header = ["Table", "Rows learned", "Second look", "Worst error", "MB"]
    print_table([*header, "µs a row, in a batch", "µs for one row"], results)


if __name__ == "__main__":
    main()
