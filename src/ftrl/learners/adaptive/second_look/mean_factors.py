"""The weighted sum of two models' factors, with no more factors than one of them has."""

import numpy as np

from ftrl.learners.adaptive.second_look.factors import RANK, Factors


def can_be_added(ours: Factors, theirs: Factors) -> bool:
    return len({*ours.groups.tolist(), *theirs.groups.tolist()}) <= 2


def added_factors(ours: Factors, theirs: Factors, weights: tuple[float, float]) -> Factors:
    """Put their factors side by side, and keep the directions in which the values differ most."""
    both = [f.scaled(w, w) for f, w in zip((ours, theirs), weights, strict=True) if len(f.slots)]
    if len(both) < 2:
        return both[0] if both else ours
    slots = np.r_[ours.slots[:-1], np.setdiff1d(theirs.slots, ours.slots), ours.slots[-1]]
    layout = Factors.of(ours.groups, slots, ours.vectors)
    wide = np.zeros((len(slots) + 1, 2, RANK + 1))
    for side, each in enumerate(both):
        wide[:, side] = each.vectors[0]
        wide[layout.places[each.slots], side] = each.vectors[1:]
    factors = wide[..., :RANK].reshape(len(wide), -1)
    directions = np.linalg.eigh(factors.T @ factors).eigenvectors[:, -RANK:]
    return layout._replace(vectors=np.c_[factors @ directions, wide[..., RANK].sum(axis=1)])
