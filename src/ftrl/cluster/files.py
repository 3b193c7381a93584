"""What both jobs know of their files: how long they are, and how far the workers have come."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ftrl.cluster import tasks
from ftrl.cluster.connection import Cluster, Future
from ftrl.cluster.plan import Files
from ftrl.io.base import Source
from ftrl.io.files.paths import without_secrets
from ftrl.model.training.observers import Progress

T = TypeVar("T")


def measured(cluster: Cluster, model: Future, paths: list[str], reading: dict[str, Any]) -> Files:
    """Have the workers measure the files, which this machine need not be able to see."""
    return Files(paths, _for_each(cluster, tasks.measure, model, paths, reading))


def not_yet_learned(
    cluster: Cluster, model: Future, paths: list[str], learned: Iterable[str]
) -> tuple[list[str], list[str], list[str]]:
    """Return the files whose contents are new, their keys, and the names of the others."""
    met, kept, keys, repeated = set(learned), [], [], []
    for path, key in zip(paths, _for_each(cluster, tasks.keys_of, model, paths), strict=True):
        if key in met:
            repeated.append(without_secrets(path))
            continue
        kept.append(path)
        if key:
            met.add(key)
            keys.append(key)
    return kept, keys, repeated


def _for_each(
    cluster: Cluster, task: Callable[..., list[T]], model: Future, paths: list[str], *more: Any
) -> list[T]:
    count = min(len(paths), len(cluster.addresses))
    futures = [cluster.submit(i, task, model, paths[i::count], *more) for i in range(count)]
    found = cluster.client.gather(futures)
    return [found[i % count][i // count] for i in range(len(paths))]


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
