"""Matplotlib, which is optional."""

from typing import Any

from ftrl.errors import FtrlError


def axes(given: Any = None) -> Any:
    """Return the given axes, or those of a new figure."""
    if given is not None:
        return given
    try:
        from matplotlib import pyplot
    except ImportError:
        raise FtrlError("plots need Matplotlib: pip install 'ftrl[report]'") from None
    return pyplot.subplots(layout="constrained")[1]
