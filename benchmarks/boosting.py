"""The default against LightGBM and CatBoost, on a random fifth of public tables.

    python benchmarks/boosting.py DATA_FOLDER [--tables NAME ...] [--peers CACHE_FOLDER]

CatBoost takes most of an hour. With ``--peers`` the peers' figures are kept for the next run, and
``--without CatBoost`` leaves it out. ``--chart FILE.svg`` draws loss against time.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from boosting_peers import peer_figures
from tables import INTERACTING, SET_ASIDE, TWO_CLASS, Table, labels, mean_loss, past, shuffled
from timing import print_table

import ftrl

OURS = {"ftrl": {}, "ftrl --cross none": {"cross": "none"}}
SUMMARIES = {"geometric mean": statistics.geometric_mean, "median": statistics.median, "worst": max}
Figures = dict[str, dict[str, dict[str, float]]]  # by table, then by contestant


def our_figures(table: Table, frame: pd.DataFrame, turns: int = 3, **options) -> dict[str, float]:
    """Train from a CSV file with no option, except that numbered classes need their loss named."""
    cut, seconds = past(len(frame)), []
    if table.loss == "softmax" and frame[table.label].str.isdigit().all():
        options["loss"] = "softmax"
    with tempfile.TemporaryDirectory() as scratch:
        rows, later, saved = (Path(scratch, name) for name in ("past.csv", "later.csv", "m.ftrl"))
        frame[:cut].to_csv(rows, index=False)
        frame[cut:].to_csv(later, index=False)
        for _ in range(turns):  # the first also loads the compiled code
            began = time.process_time()
            model = ftrl.train(rows, label=table.label, header=True, threads=1, **options)
            seconds.append(time.process_time() - began)
        predicted = model.predict(later, header=True)
        model.save(saved)
        size = saved.stat().st_size / 1e6
    if table.loss == "softmax":
        predicted = predicted[:, np.argsort(model.classes)]
    loss = mean_loss(table, labels(table, frame)[cut:], predicted)
    return {"loss": loss, "seconds": min(seconds), "size": size}


def their_figures(peer: str, name: str, frame: pd.DataFrame, cache: Path | None) -> dict:
    kept = cache / f"{peer} {name}.json" if cache else None
    if kept and kept.exists():
        return json.loads(kept.read_text())
    found = peer_figures(peer, (TWO_CLASS | INTERACTING)[name], frame)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(found))
    return found


def ratios(results: Figures, figure: str, one: str, other: str) -> list[float]:
    return [own[one][figure] / own[other][figure] for own in results.values()]


def report(results: Figures, peers: list[str]) -> None:
    columns = {f"÷ {peer}": ratios(results, "loss", "ftrl", peer) for peer in peers}
    columns["CPU ÷ LightGBM"] = ratios(results, "seconds", "ftrl", "LightGBM")
    rows = [
        [
            name + "\\*" * (name in SET_ASIDE),
            own["ftrl"]["loss"],
            *(f"{column[place]:.3f}" for column in columns.values()),
            f"{own['ftrl']['seconds']:.2f}",
            f"{own['ftrl']['size']:.1f}",
        ]
        for place, (name, own) in enumerate(results.items())
    ]
    for title, summary in SUMMARIES.items():
        rows.append([f"**{title}**", "", *(f"{summary(c):.3f}" for c in columns.values()), "", ""])
    print_table(["Table", "Loss", *columns, "CPU seconds", "MB"], rows)
    print()


def draw(results: Figures, path: Path) -> None:
    """Plot each contestant's median loss and median CPU time, both over LightGBM's."""
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    for name in next(iter(results.values())):
        x, y = (np.median(ratios(results, each, name, "LightGBM")) for each in ("seconds", "loss"))
        colour = "tab:blue" if name in OURS else "dimgray"
        axes.plot(x, y, "o", color=colour, markersize=8)
        axes.annotate(name, (x, y), (0, 9), textcoords="offset points", ha="center", color=colour)
        print(f"{name}: {y:.3f} of LightGBM's loss, in {x:.2f} of its CPU time")
    axes.set(xscale="log", xlabel="CPU time ÷ LightGBM's", ylabel="Held-out loss ÷ LightGBM's")
    axes.set_title(f"Medians over {len(results)} two-class tables. Lower and left is better")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(0.2)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    tables = INTERACTING | TWO_CLASS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--without", choices=["CatBoost"])
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    peers = [peer for peer in ("LightGBM", "CatBoost") if peer != arguments.without]
    for family in INTERACTING, TWO_CLASS:
        results: Figures = {}
        charted = arguments.chart and family is TWO_CLASS
        for name in filter(family.get, arguments.tables):
            frame = shuffled(family[name].cells(arguments.data))
            results[name] = {
                who: our_figures(family[name], frame, **OURS[who])
                for who in (OURS if charted else ["ftrl"])
            }
            for peer in [*peers, "Vowpal Wabbit"] if charted else peers:
                results[name][peer] = their_figures(peer, name, frame, arguments.peers)
        if results:
            report(results, peers)
        if charted:
            draw(results, arguments.chart)


if __name__ == "__main__":
    main()
