"""The default against the best of a grid of Vowpal Wabbit runs, on public tables in file order.

    python benchmarks/accuracy.py DATA_FOLDER [--tables NAME ...] [--peers CACHE_FOLDER]

The peers take about four minutes; with ``--peers`` their figures are kept for the next run.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from tables import OTHER, TWO_CLASS, Table, labels, mean_loss, past
from timing import print_table

import ftrl


def trained(table: Table, frame: pd.DataFrame, scratch: Path, **options) -> ftrl.Model:
    """Return a model of the rows' raw cells, written as CSV."""
    frame.to_csv(scratch / "past.csv", index=False)
    return ftrl.train(scratch / "past.csv", label=table.label, header=True, **options)


def frozen_loss(table: Table, frame: pd.DataFrame, scratch: Path, **options) -> float:
    """Return the loss on the last fifth of a model that learned the rest."""
    cut = past(len(frame))
    model = trained(table, frame[:cut], scratch, **options)
    frame[cut:].to_csv(scratch / "future.csv", index=False)
    predicted = model.predict(scratch / "future.csv", header=True)
    if table.loss == "softmax":
        predicted = predicted[:, np.argsort(model.classes)]
    return mean_loss(table, labels(table, frame)[cut:], predicted)


def our_losses(table: Table, frame: pd.DataFrame) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        live = trained(table, frame, scratch, ahead=1).summary.loss
        return {
            "progressive": 2 * live if table.loss == "squared" else live,
            "frozen": frozen_loss(table, frame, scratch),
        }


def their_losses(name: str, table: Table, frame: pd.DataFrame, cache: Path | None) -> dict:
    if cache and (cache / f"{name}.json").exists():
        return json.loads((cache / f"{name}.json").read_text())
    from accuracy_peers import peer_losses

    found = peer_losses(table, frame)
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        (cache / f"{name}.json").write_text(json.dumps(found))
    return found


def report(results: dict[str, dict[str, float]], ours: str, peers: list[str]) -> None:
    """Print our loss and its ratio to each peer's, with a summary over the two-class tables."""
    ratios = {name: [r[ours] / r[peer] for peer in peers] for name, r in results.items()}
    rows = [
        [name, results[name][ours], *(f"{x:.3f}" for x in ratio)] for name, ratio in ratios.items()
    ]
    columns = list(zip(*(ratios[name] for name in ratios if name in TWO_CLASS), strict=True))
    summaries = {
        "geometric mean": statistics.geometric_mean,
        "median": statistics.median,
        "worst": max,
    }
    for title, summary in summaries.items():
        rows.append([f"two-class {title}", "", *(f"{summary(column):.3f}" for column in columns)])
    print()
    print_table(["table", ours, *(f"÷ {peer}" for peer in peers)], rows)


def main() -> None:
    tables = TWO_CLASS | OTHER
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--peers", type=Path)
    arguments, results = parser.parse_args(), {}
    for name in arguments.tables:
        table = tables[name]
        frame = table.cells(arguments.data)
        results[name] = our_losses(table, frame) | their_losses(name, table, frame, arguments.peers)
    report(results, "progressive", ["grid progressive", "coin progressive"])
    report(results, "frozen", ["grid frozen", "coin frozen", "constant"])


if __name__ == "__main__":
    main()
