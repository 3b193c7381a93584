"""Noticing rows that were copied, as oversampling does. A copy that is held out tests nothing."""

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.learners.base import Batch
from ftrl.learners.hashing import feature_hashes

MOST_COPIED = 0.35  # of the rows that are held out
_SAMPLE = 2000  # rows, which show how often a column's values agree by chance


def are_copies(rows: Batch, held: int, columns: Ints) -> bool:
    """Return whether many of the last rows repeat earlier ones, in a way that chance cannot.

    ``columns`` numbers each group's column. Rows that agree by chance do not always share a label,
    or else their columns have few values.
    """
    hashes = feature_hashes(rows)[:, 0]
    known, first = np.unique(hashes[:-held], return_index=True)
    places = np.minimum(known.searchsorted(hashes[-held:]), len(known) - 1)
    has_twin = known[places] == hashes[-held:]
    if has_twin.mean() < MOST_COPIED:
        return False
    agree = rows.labels[first[places]] == rows.labels[-held:]
    sample = feature_hashes(rows.part(0, min(_SAMPLE, rows.rows)), columns)
    counts = (np.unique(column, return_counts=True)[1] / len(column) for column in sample.T)
    chance = np.prod([shares @ shares for shares in counts])
    return bool(agree[has_twin].mean() > 0.995 and chance * rows.rows < 0.01)
