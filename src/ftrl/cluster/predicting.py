"""Prediction: workers score consecutive parts, which are written here in order."""

import time
from collections import deque
from dataclasses import fields
from typing import Any

from ftrl.cluster import tasks
from ftrl.cluster.connection import Future, connected, shared_paths
from ftrl.cluster.files import measured, reporting
from ftrl.io.opening import refuse_idle_reading
from ftrl.io.output import table_output
from ftrl.io.reading import Reading
from ftrl.model.core import Core
from ftrl.model.data import Path
from ftrl.model.file.contents import packed
from ftrl.model.metrics import Summary


def write_predictions(
    model: Core, data: Any, output: Path, workers: int | None, scheduler: Any, **options: Any
) -> Summary:
    """Write the file that `Model.write_predictions` writes on one machine."""
    began, paths, progress = time.perf_counter(), shared_paths(data), options.pop("progress", None)
    reading = {f.name: options.pop(f.name) for f in fields(Reading) if f.name in options}
    refuse_idle_reading(paths, reading)
    total, begun = tasks.Counts(), False
    with (
        connected(workers, scheduler, options.get("threads")) as cluster,
        table_output(output) as writer,
    ):
        contents = cluster.submit(0, bytes, packed(model))
        frozen = cluster.submit(0, tasks.scorer_of, contents)
        files = measured(cluster, contents, paths, reading)
        parts = deque(enumerate(files.in_order(cluster.shares) or [files.whole()]))
        report, pending = reporting(progress, files.rows), deque[Future]()
        while parts or pending:
            while parts and len(pending) < 2 * cluster.shares:  # so that results never pile up
                place, part = parts.popleft()
                job = frozen, part, writer.suffix, reading, options
                pending.append(cluster.submit(place, tasks.predict, *job))
            written, counts = pending.popleft().result()
            total = total.plus(counts)
            if counts.rows + counts.skipped or not (begun or parts or pending):
                writer.append(written)
                begun = True
            if report:
                report(total.rows + total.skipped)
    summary = Summary(**total._asdict(), features=model.feature_count)
    summary.workers = min(cluster.shares, len(cluster.addresses))
    summary.seconds = time.perf_counter() - began
    return summary
