"""Side-by-side timing, shared by the benchmarks."""

import statistics
import time
from collections.abc import Callable


def race(contestants: dict[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """Return each contestant's median seconds. They take turns, so noise hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(repeats):
        for name, run in contestants.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def print_table(header: list[str], rows: list[list[object]]) -> None:
    """Print a Markdown table."""
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
