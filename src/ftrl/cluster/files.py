"""What both jobs know of their files: how long they are, and how far the workers have come."""

from collections.abc import Callable
from typing import Any

from ftrl.cluster import tasks
from ftrl.cluster.connection import Cluster, Future
from ftrl.cluster.plan import Files
from ftrl.io.base import Source
from ftrl.model.training.observers import Progress


def measured(cluster: Cluster, model: Future, paths: list[str], reading: dict[str, Any]) -> Files:
    """Have the workers measure the files, which this machine need not be able to see."""
    count = min(len(paths), len(cluster.addresses))
    futures = [
        cluster.submit(i, tasks.measure, model, paths[i::count], reading) for i in range(count)
    ]
    sizes = cluster.client.gather(futures)
    return Files(paths, [sizes[i % count][i // count] for i in range(len(paths))])


class _AllRows(Source):
    def __init__(self, rows: float) -> None:
        self.size, self.done = round(rows), 0

    @property
    def position(self) -> int:
        return self.done


def reporting(progress: Progress | None, rows: float) -> Callable[[int], None] | None:
    """Adapt a progress callback, which expects a source, to a count of about so many rows."""
    if progress is None:
        return None
    source = _AllRows(rows)

    def report(done: int) -> None:
        source.done = done
        progress(source, done, None)

    return report
