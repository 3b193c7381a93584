"""The Dask client: the user's own, one for a scheduler's address, or a local cluster."""

import contextlib
import logging
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import dask.config
import distributed

from ftrl.errors import FtrlError
from ftrl.io.files.paths import is_pipe
from ftrl.io.folders.partitions import absolute
from ftrl.io.opening import is_path, parts_of

Future = Any
MOST_WORKERS = 10_000
PATIENCE = 30  # seconds to wait for a scheduler, and then for its first worker


@dataclass
class Cluster:
    """A client, and how many shares to cut the work into."""

    client: Any
    shares: int
    addresses: list[str]
    topic: str = field(default_factory=lambda: f"ftrl-{uuid.uuid4().hex}")  # for progress

    def submit(self, place: int, task: Callable[..., Any], *arguments: Any) -> Future:
        """Run a task on the worker in this place, or on another if that one is gone."""
        wish = [self.addresses[place % len(self.addresses)]]
        # Files may have changed since an earlier call, so no result is shared by its arguments.
        return self.client.submit(
            task, *arguments, pure=False, workers=wish, allow_other_workers=True
        )

    def result(self, future: Future, report: Callable[[int], None] | None = None) -> Any:
        """Wait for a result. Meanwhile, tell ``report`` how many rows the tasks have done."""
        done: dict[str, int] = {}
        while report and not future.done():
            time.sleep(0.2)
            done.update(event for _, event in self.client.get_events(self.topic))
            report(sum(done.values()))
        return future.result()


def shared_paths(data: Any) -> list[str]:
    """Return paths that mean the same on every worker."""
    parts = parts_of(data)
    if not all(map(is_path, parts)):
        raise FtrlError("workers read files. Write the data as Parquet, and give its path")
    paths = [os.fspath(part) for part in parts]
    for path in paths:
        if is_pipe(path):
            raise FtrlError(f"workers read files, and {path} is none. Leave out --workers")
    return list(map(absolute, paths))


@contextlib.contextmanager
def connected(workers: int | None, scheduler: Any, threads: int | None) -> Iterator[Cluster]:
    """Yield the cluster at ``scheduler`` (an address or a client), or else start a local one."""
    if workers is not None and not (hasattr(workers, "__index__") and 1 <= workers <= MOST_WORKERS):
        raise FtrlError(f"workers must be a whole number from 1 to {MOST_WORKERS:,}, got {workers}")
    with contextlib.ExitStack() as stack:
        # A model travels inside the graph, where Dask can find it again after a worker dies.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        )
        if scheduler is None:
            scheduler = stack.enter_context(_local_cluster(int(workers or 1), threads or 1))
        try:
            client = scheduler
            if not isinstance(client, distributed.Client):
                client = distributed.Client(scheduler, timeout=PATIENCE, set_as_default=False)
                stack.enter_context(contextlib.closing(client))
            client.wait_for_workers(1, timeout=PATIENCE)
        except (OSError, ValueError, TypeError) as error:
            raise FtrlError(
                f"cannot use the Dask scheduler at {scheduler} ({error}). "
                "Check its address, as in tcp://HOST:8786, and that it has workers"
            ) from None
        addresses = sorted(client.nthreads())
        try:
            yield Cluster(client, int(workers or len(addresses)), addresses)
        except distributed.KilledWorker:
            raise FtrlError(
                "the same task brought several workers down, most likely for lack of memory. "
                "Give them more, or lower --max-features"
            ) from None


@contextlib.contextmanager
def _local_cluster(workers: int, threads: int) -> Iterator[Any]:
    loopback = "127.0.0.1"
    with _main_script_hidden():
        with _environment_for_workers():
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=threads,
                host=loopback,
                dashboard_address=f"{loopback}:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,  # --max-features bounds a model, and none of it can spill
                silence_logs=logging.CRITICAL,
                preload=["ftrl.cluster.tasks"],
            )
        with cluster:
            yield cluster


@contextlib.contextmanager
def _environment_for_workers() -> Iterator[None]:
    """Dask sets its workers' variables in this process, for them to inherit. Undo that after."""
    before = dict(os.environ)
    # If the program is stopped, Python's tracker frees the workers' semaphores. That is no news.
    quiet = [before.get("PYTHONWARNINGS"), "ignore:resource_tracker:UserWarning"]
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, quiet))
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep new processes from running the caller's script again: no task comes from it."""
    names = vars(sys.modules["__main__"])
    hidden: dict[str, Any] = {
        name: names[name] for name in ("__file__", "__spec__") if name in names
    }
    names.update(dict.fromkeys(hidden))
    try:
        yield
    finally:
        names.update(hidden)
