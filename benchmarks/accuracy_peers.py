"""The peers' side of the accuracy benchmark: Vowpal Wabbit's grids."""

import itertools
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import vowpalwabbit
from scipy.special import expit
from tables import TWO_CLASS, Table, as_numbers, labels, mean_loss, past

FTRL_GRID = [
    f"--ftrl --ftrl_alpha {alpha} --ftrl_beta {beta} --l1 {l1} --l2 {l2}"
    for alpha, beta, l1, l2 in itertools.product(
        (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2), (0.1, 1), (0, 1), (0, 1)
    )
]
SMALL_GRID = [
    *(f"-l {rate}" for rate in (0.03, 0.1, 0.5, 2, 10, 50)),
    *(f"--ftrl --ftrl_alpha {alpha} --ftrl_beta 1" for alpha in (0.02, 0.1, 0.5, 2, 10, 50)),
    "--coin",
]
LOSS_OPTIONS = {
    "logistic": "--loss_function logistic",
    "squared": "--loss_function squared",
    "softmax": "--loss_function logistic --probabilities --oaa {classes}",
}


def vw_features(table: Table, frame: pd.DataFrame) -> list[str]:
    """Return a token per cell or word and 16 quantile bins per number, with no collisions."""
    views = []
    for name, column in frame.drop(columns=table.label).items():
        if name in table.text:
            views.append([re.findall(r"\w+", cell.lower()) for cell in column])
            continue
        views.append([[cell] for cell in column])
        if (numbers := as_numbers(column)) is not None:
            edges = numbers.quantile(np.arange(1, 16) / 16)
            views.append([[b] for b in np.searchsorted(edges, numbers).tolist()])
    ids: dict[tuple, str] = {}  # VW uses a feature named by an integer as its own index
    return [
        " ".join(ids.setdefault((v, t), str(len(ids))) for v, ts in enumerate(row) for t in ts)
        for row in zip(*views, strict=True)
    ]


def vw_losses(table: Table, frame: pd.DataFrame, grid: list[str]) -> dict[str, dict[str, float]]:
    """Return each setting's progressive loss, and its frozen loss on the last fifth.

    One run gives both: the last fifth is shown first without its labels, then with them.
    """
    y, features, cut = labels(table, frame), vw_features(table, frame), past(len(frame))
    written = {"logistic": 2 * y - 1, "softmax": y + 1}.get(table.loss, y)
    lines = [f"{label:g} | {row}\n" for label, row in zip(written, features, strict=True)]
    unlabelled = [f"| {row}\n" for row in features[cut:]]
    loss = LOSS_OPTIONS[table.loss].format(classes=int(y.max()) + 1)
    results: dict[str, dict[str, float]] = {"progressive": {}, "frozen": {}}
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "rows.vw"), Path(scratch, "predictions")
        data.write_text("".join(lines[:cut] + unlabelled + lines[cut:]))
        for setting in grid:
            options = f"{setting} {loss} -b 22 -d {data} -c -p {out} --quiet"
            vowpalwabbit.Workspace(options).finish()
            p = np.array(re.sub(r"\d+:", "", out.read_text()).split(), dtype=float)
            p = p.reshape(len(lines) + len(unlabelled), -1).squeeze()
            p = expit(p) if table.loss == "logistic" else p
            results["frozen"][setting] = mean_loss(table, y[cut:], p[cut : len(y)])
            progressive = np.concatenate([p[:cut], p[len(y) :]])
            results["progressive"][setting] = mean_loss(table, y, progressive)
    return results


def peer_losses(table: Table, frame: pd.DataFrame) -> dict[str, float]:
    """Return every peer's figure for one table."""
    two_class = table in TWO_CLASS.values()
    grid = FTRL_GRID if two_class else SMALL_GRID
    found = {}
    for mode, losses in vw_losses(table, frame, sorted({*grid, "--coin"})).items():
        found[f"grid {mode}"] = min(losses[setting] for setting in grid)
        found[f"coin {mode}"] = losses["--coin"]
    y, cut = labels(table, frame), past(len(frame))
    mean = np.bincount(y[:cut]) / cut if table.loss == "softmax" else y[:cut].mean()
    found["constant"] = mean_loss(table, y[cut:], np.array([mean] * (len(y) - cut)))
    return found
