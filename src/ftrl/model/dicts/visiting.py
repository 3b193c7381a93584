"""Running a chain as the visitor of a model's `Lock`."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Ints
from ftrl._native.binding import Link, chained, run_links
from ftrl._native.compile import linkable
from ftrl._native.cpython import list_size, thread_ident
from ftrl.model.dicts.buffers import Chain
from ftrl.model.locks import Lock


@linkable
def _visit(given: int, links: int, holders: int, visitor: Ints) -> float:
    if visitor[0] or list_size(holders):
        return math.nan
    visitor[0] = thread_ident()
    result = run_links(links, given)
    visitor[0] = 0
    return result


def as_visitor(chain: Any, lock: Lock) -> Chain:
    """Return a chain that runs another if the lock is free, and otherwise gives NaN."""
    link = Link((_visit, (id(chain.__self__), id(lock.holders), np.asarray(lock.visitor))), True)
    link.keeps_alive = chain, lock
    return chained(link)
