"""Side-by-side timing, shared by the benchmarks."""

import statistics
import time
from collections.abc import Callable

# With these variables, Numba compiles as for a processor that has AVX2 and no more.
AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2"}


def turns(contestants: dict[str, Callable[[], object]], repeats: int = 3) -> dict[str, list[float]]:
    """Return each contestant's seconds in each turn. They take turns, so noise hits all alike.

    A contestant's ``prepare``, if it has one, runs before the clock starts.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(repeats):
        for name, run in contestants.items():
            getattr(run, "prepare", lambda: None)()
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return seconds


def race(contestants: dict[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """Return each contestant's median seconds."""
    return {name: statistics.median(times) for name, times in turns(contestants, repeats).items()}


def print_table(header: list[str], rows: list[list[object]]) -> None:
    """Print a Markdown table."""
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
