"""Matplotlib, which is optional."""

from typing import Any

from ftrl.errors import needing


def axes(given: Any = None) -> Any:
    """Return the given axes, or those of a new figure."""
    if given is not None:
        return given
    with needing("report"):
        from matplotlib import pyplot
    return pyplot.subplots(layout="constrained")[1]
