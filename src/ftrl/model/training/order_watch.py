"""Watching the labels of rows that could not be looked at before they were learned."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.model.feeding.feed import Fed
from ftrl.model.order.choice import label_shows_order
from ftrl.model.order.signs import FEWEST_ROWS, starts_wild
from ftrl.model.training.observers import Observer

_STRETCH, _MOST_STRETCHES = 256, 128


class OrderWatch(Observer):
    """Keeps evenly spaced stretches of the labels, and the last one."""

    def __init__(self) -> None:
        self._kept: list[Array] = []
        self._tail: Array = np.zeros(0)  # the rows since the last whole stretch
        self._last: Array = np.zeros(0)
        self._count, self._stride = 0, 1

    def read(self, fed: Fed) -> None:
        labels = np.concatenate([self._tail, fed.batch.labels])
        whole = len(labels) // _STRETCH
        stretches = labels[: whole * _STRETCH].reshape(whole, _STRETCH)
        self._kept += list(stretches[-self._count % self._stride :: self._stride].copy())
        self._count, self._tail = self._count + whole, labels[whole * _STRETCH :]
        self._last = stretches[-1] if whole else self._last
        while len(self._kept) > _MOST_STRETCHES:
            self._kept, self._stride = self._kept[::2], 2 * self._stride

    def saw_order(self) -> bool:
        if not self._count and len(self._tail) < FEWEST_ROWS:
            return False
        last = [self._last] if (self._count - 1) % self._stride else []
        labels = np.concatenate([*self._kept, *last, self._tail])
        return label_shows_order(labels) or starts_wild(labels)
