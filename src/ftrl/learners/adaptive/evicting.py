"""What an adaptive model holds, and how it gives some of that up.

Its features are numbered as the vocabulary's slots, then the crossed ones, then the values that
have factors.
"""

import numpy as np

from ftrl._native.arrays import Flags, Ints, grown
from ftrl.learners.abilities import Holdings
from ftrl.learners.adaptive import binning
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.amounts import AMOUNT, MODE, SLOT, SPARSE
from ftrl.learners.adaptive.crosses.pairs import key_of, parents
from ftrl.learners.adaptive.merging import Parts
from ftrl.learners.adaptive.second_look.additions import Additions
from ftrl.learners.adaptive.second_look.factors import RANK, Factors
from ftrl.learners.renumbering import renumbering


def holdings(parts: Parts, additions: Additions, owners: Ints) -> Holdings:
    (scaler, engine, crosses), factors, size = parts, additions.factors, len(owners)
    crossed, squares = crosses.first_group + crosses.owners, factors.vectors[1:] ** 2
    weights = np.r_[engine.decisions(owners), engine.decisions(crossed, crosses.slots)]
    partners = np.r_[squares[:, :RANK].sum(axis=0) / max(len(squares), 1), 1.0]
    evidence = [engine.features[slots, :, at.H] for slots in (slice(size), crosses.slots)]

    stays = (scaler.by_group[:, MODE] == AMOUNT) | (scaler.bins.views[:, binning.SIZE] > 0)
    stays[0] = True
    # Trees and factors are credited to a column through one of its slots.
    ends = size + crosses.size + np.array([0, len(squares) - 1])[: len(factors.groups)]
    return Holdings(
        np.r_[np.einsum("ij,ij->i", weights, weights), additions.trust**2 * squares @ partners],
        lambda: np.concatenate([*evidence, evidence[0][factors.slots]]).sum(axis=1),
        np.r_[owners, crossed, np.full(len(squares), len(engine.groups))],
        np.r_[np.stack(parents(crosses.keys), axis=1), np.c_[factors.slots, factors.slots]],
        np.r_[np.flatnonzero(stays[owners]), additions.forest.inputs.examples, ends],
    )


def keep(parts: Parts, additions: Additions, kept: Flags, size: int) -> Additions:
    """Keep just these features, of which ``size`` are the vocabulary's. Return the additions."""
    scaler, engine, crosses = parts
    own, crossed, factored = np.split(kept, [size, size + crosses.size])
    slots, old = renumbering(own), np.flatnonzero(own)

    scaler.by_group[:, SLOT] = slots[scaler.by_group[:, SLOT].astype(np.int64)].clip(0)
    firsts = scaler.bins.views[:, binning.FIRST_SLOT]
    firsts[:] = slots[firsts.astype(np.int64)].clip(0)
    by_slot: list[np.ndarray] = [engine.features]
    if (scaler.by_group[:, MODE] == SPARSE).any():
        by_slot.append(scaler.by_slot)
    if len(crosses.seen):
        crosses.seen = grown(crosses.seen, size)
        by_slot.append(crosses.seen)
    for array in by_slot:
        array[: len(old)], array[len(old) : size] = array.take(old, axis=0), 0

    evidence = crosses.evidence(engine)[crossed]
    engine.features[crosses.slots] = 0.0
    left, right = parents(crosses.keys[crossed])
    crosses.keep_features(key_of(slots[left], slots[right]), crosses.owners[crossed])
    engine.features[crosses.slots], engine.slots = evidence, crosses.slots.stop

    if not additions.exist:
        return additions
    forest, inputs, factors = additions.forest, additions.forest.inputs, additions.factors
    links = own[inputs.slots]
    inputs = inputs.with_links(
        slots[inputs.slots[links]], inputs.linked[links], inputs.factors[links]
    )
    vectors = factors.vectors[np.r_[True, factored]]
    factors = Factors.of(factors.groups, slots[factors.slots[factored]], vectors)
    return additions._replace(forest=forest._replace(inputs=inputs), factors=factors)
