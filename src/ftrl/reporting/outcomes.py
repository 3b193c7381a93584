"""A report's sections that set predictions against labels."""

import numpy as np

from ftrl.model.metrics import Summary
from ftrl.reporting.charts import chart
from ftrl.reporting.markup import Html, figure, table, tag
from ftrl.reporting.page import section


def sections(summary: Summary) -> list[Html | None]:
    """Return those that suit the loss."""
    plots = summary.plots
    return [
        _bands(plots["bands"]) if "bands" in plots else _calibration(summary),
        *(_ranking(plots["ranking"]) if "ranking" in plots else ()),
        _classes(**plots["confusion"]) if "confusion" in plots else None,
    ]


def _against_observed(points: list[list[float]], reading: str) -> Html:
    predicted, observed, *edges = np.array(points).T
    ends = [min(predicted.min(), observed.min()), max(predicted.max(), observed.max())]
    drawn = chart(
        {"model": (predicted, observed)},
        "predicted",
        "observed",
        {"perfect": (ends, ends)},
        shape="dots",
        band=("80% of labels", predicted, edges[0], edges[1]) if edges else None,
    )
    return section("Predicted against observed", reading, drawn)


def _bands(bands: list[list[float]]) -> Html:
    reading = "A dot is the mean of rows with like predictions. A narrow band is a precise model."
    return _against_observed(bands, reading)


def _calibration(summary: Summary) -> Html | None:
    if not summary.calibration:
        return None
    reading = "Each dot is a tenth of the rows. Near the line, the probabilities are right."
    return _against_observed([point[1:] for point in summary.calibration], reading)


def _ranking(points: list[list[float]]) -> list[Html]:
    thresholds, taken, found = np.array(points).T
    rows, positives = taken[-1], found[-1]
    drawn = chart(
        {"model": (100 * found / positives, found / taken)},
        "recall (%)",
        "precision",
        {"chance": ([0, 100], [positives / rows] * 2)},
        percent=True,
    )
    reading = "Flag the rows that score highest: how many are right, as more positives are caught?"
    best = int((found / (taken + positives)).argmax())  # half of F1
    hits, alarms = found[best], taken[best] - found[best]
    counts = [[hits, positives - hits], [alarms, rows - positives - alarms]]
    at = (
        f"Flagging predictions above {figure(float(thresholds[best]), 3)}, which gives the best F1 "
        f"on these rows: precision {hits / taken[best]:.0%}, recall {hits / positives:.0%}."
    )
    confusion = _confusion(["positive", "negative"], ["flagged", "not flagged"], counts)
    return [
        section("Precision and recall", reading, drawn),
        section("Confusion table", at, confusion),
    ]


def _classes(classes: list[str], rows: list[list[float]]) -> Html:
    reading = "Each line is a true class, and each column the class that was predicted."
    return section("Confusion table", reading, _confusion(classes, classes, rows))


def _confusion(labels: list[str], predictions: list[str], counts: list[list[float]]) -> Html:
    """Counts are sums of row weights, so they may be fractions."""
    rows = (
        [label[:24], *(round(n) if n >= 100 or abs(n - round(n)) < 1e-6 else float(n) for n in row)]
        for label, row in zip(labels, counts, strict=True)
    )
    return tag("div", table(["label", *(p[:12] for p in predictions)], rows), class_="wide")
