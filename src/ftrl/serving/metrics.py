"""The server's counters, in memory that all its workers share, and their Prometheus page.

A count costs a few nanoseconds. The client library's own counters take a lock for each.
"""

import itertools
import multiprocessing
import os
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from ftrl.serving.messages import Reply

ENDPOINTS = "predict", "learn", "infer", "other"
STATUSES = 200, 400, 401, 404, 405, 413, 415, 500
_BUCKETS = 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0

_COUNTERS = {
    "predicted_rows": "Rows predicted.",
    "learned_rows": "Rows learned.",
    "warnings": "Warnings about requests, such as of a row none of whose keys the model knows.",
    "swaps": "New models loaded, counted once for each worker.",
    "failed_swaps": "New model files that could not be used, counted once for each worker.",
    "saves": "Saves of the learning model.",
    "failed_saves": "Saves that failed, or had to take another name.",
}
# Of the workers' values, the highest is shown.
_GAUGES = {
    "model_rows": "Rows that the model has learned in its life.",
    "model_timestamp_seconds": "When the model's file was written, in seconds since 1970.",
    "degraded": "1 while the model file is unusable, or the model cannot be saved to its file.",
    "unsaved_rows": "Rows that a crash would lose now.",
}
_NAMES = [
    *_COUNTERS,
    *_GAUGES,
    *itertools.product(ENDPOINTS, STATUSES),
    *itertools.product(ENDPOINTS, [*_BUCKETS, "+Inf", "seconds"]),
]
_PLACES = {name: place for place, name in enumerate(_NAMES)}
_FIRST_BUCKET = {endpoint: _PLACES[endpoint, _BUCKETS[0]] for endpoint in ENDPOINTS}


class Metrics(Collector):
    """A row of numbers for each worker. It is made before they start, and each claims a row."""

    def __init__(self, workers: int) -> None:
        self._memory = multiprocessing.RawArray("d", workers * len(_NAMES))
        self._unclaimed, writer = multiprocessing.Pipe(duplex=False)
        with writer:
            os.write(writer.fileno(), bytes(range(workers)))

    def claim(self) -> int:
        """Take a row for this process to write in, and return its number."""
        (number,) = os.read(self._unclaimed.fileno(), 1)
        self._own: memoryview[float] = self._table()[number].data
        return number

    def _table(self) -> np.ndarray:
        return np.frombuffer(self._memory).reshape(-1, len(_NAMES))

    def add(self, counter: str, amount: int = 1) -> None:
        self._own[_PLACES[counter]] += amount

    def set(self, gauge: str, value: float) -> None:
        self._own[_PLACES[gauge]] = value

    def highest(self, gauge: str) -> float:
        return float(self._table()[:, _PLACES[gauge]].max())

    def observe(self, endpoint: str, status: int, seconds: float) -> None:
        """Count a request that has been answered."""
        own, first = self._own, _FIRST_BUCKET[endpoint]
        own[_PLACES[endpoint, status]] += 1
        own[first + bisect_left(_BUCKETS, seconds)] += 1
        own[first + len(_BUCKETS) + 1] += seconds

    def collect(self) -> Iterator[Metric]:
        totals = dict(zip(_NAMES, self._table().sum(axis=0).tolist(), strict=True))
        requests = CounterMetricFamily("ftrl_requests", "Requests.", labels=["endpoint", "status"])
        seconds = HistogramMetricFamily(
            "ftrl_request_seconds", "From a request's headers to its reply.", labels=["endpoint"]
        )
        bounds = [*_BUCKETS, "+Inf"]
        for endpoint in ENDPOINTS:
            for status in STATUSES:
                requests.add_metric([endpoint, str(status)], totals[endpoint, status])
            below = itertools.accumulate(totals[endpoint, bound] for bound in bounds)
            buckets = list(zip(map(str, bounds), below, strict=True))
            seconds.add_metric([endpoint], buckets, totals[endpoint, "seconds"])
        yield from (requests, seconds)
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"ftrl_{name}", meaning, totals[name])
        for name, meaning in _GAUGES.items():
            yield GaugeMetricFamily(f"ftrl_{name}", meaning, self.highest(name))

    def page(self) -> Reply:
        return Reply(generate_latest(self), [("content-type", CONTENT_TYPE_LATEST)])
