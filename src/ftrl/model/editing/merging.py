"""Adding up models that were trained apart. Features are matched by name."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ftrl.errors import FtrlError
from ftrl.features.kinds import joint_views
from ftrl.features.schema import Schema
from ftrl.learners.abilities import Merges, Reorders
from ftrl.model.core import Core
from ftrl.model.file.contents import copy_of
from ftrl.model.history import RunRecord
from ftrl.model.labels import Labels

# Settings that change what a model's numbers mean, apart from its learner, columns and labels.
_MUST_AGREE = ("intercept", "negative_rate", "offset", "quantile")

_NUMBERS = {"numeric", "mixed"}


def merge_into(core: Core, other: Core, base: Core | None = None) -> None:
    """Add ``other`` to ``core``, in place. After an error, ``core`` must be thrown away.

    If both went on from one model, give that as ``base``, so that its rows count once.
    """
    with core.frozen(), other.frozen():
        ours, theirs = core.settings.options(), other.settings.options()
        for name in ("learner", *vars(core.settings.learner), *_MUST_AGREE):
            if name != "edition":
                _require_equal(name.replace("_", "-"), ours[name], theirs[name])
            elif ours[name] != theirs[name] and not core.settings.learner.exact:
                raise FtrlError(
                    "one of the models was begun by version 0.1.0, which learned numbers in "
                    "other bins. Train that one again, or resume it on the other's data"
                )
        for name in ("named_crosses", "finds_crosses"):
            _require_equal("cross", getattr(core.settings, name), getattr(other.settings, name))
        if not other.started:
            return
        if not isinstance(other.state, Merges):
            raise FtrlError(f"models of the {ours['learner']} learner cannot be merged")
        if not core.started:
            core.begin(copy.deepcopy(other.schema), copy.deepcopy(other.labels))
        core.schema = _joint_schema(core.schema, other.schema)
        order = _join_classes(core.labels, other.labels)
        slots = core.vocabulary.absorb(other.vocabulary, shares=not core.eviction)
        groups = core.vocabulary.numbers(other.vocabulary.groups, learning=True)
        core.make_room(len(core.labels.classes))
        if core.labels.loss.many_classes and order != list(range(other.state.outputs)):
            other = copy_of(other)
            other.make_room(len(order))
            if order != sorted(order):
                if not isinstance(other.state, Reorders):
                    raise FtrlError("the models met their classes in different orders")
                other.state.reorder(np.array(order))
        state: Any = core.state  # of the same class as the other's
        if base is None:
            state.merge(other.state, slots, groups)
        else:
            owners = core.vocabulary.owners
            state.rejoin(other.state, base.state, slots, groups, owners)
        _join_calibrations(core, other, slots)
        if core.eviction and other.eviction:
            core.eviction.merge(other.eviction, slots, base.eviction if base else None)
        if base is None:  # or else its slots must stay until all are joined
            core.sweep_if_due()
        core.learned |= other.learned
        core.rows += other.rows - (base.rows if base else 0)
        core.history, core.summary = [RunRecord(core.rows, merged=True)], None


def _join_calibrations(core: Core, other: Core, slots: np.ndarray) -> None:
    """Keep the intervals of the model with the larger total error, to err on the wide side."""
    ours, theirs = core.calibration, other.calibration
    if ours and theirs and other.rows * theirs.usual_error > core.rows * ours.usual_error:
        ours.restore(theirs.saved())
        ours.renumber(slots)


def _require_equal(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise FtrlError(f"the models differ in {what}: {ours!r} and {theirs!r}. Train them alike")


def _joint_schema(ours: Schema, theirs: Schema) -> Schema:
    """Return the columns of both. One that a model lacks counts as 0 in that model's rows."""
    _require_equal("having named columns", bool(ours.roles), bool(theirs.roles))
    if None not in (ours.width, theirs.width):
        _require_equal("their number of columns", ours.width, theirs.width)
    for role in "label", "weight", "offset":
        if ours.named(role) and theirs.named(role):
            _require_equal(f"their {role} column", ours.named(role), theirs.named(role))
    spellings, roles = {name.casefold(): name for name in ours.roles}, dict(ours.roles)
    features = ours.views | theirs.views
    for name, role in theirs.roles.items():
        if name not in roles:
            if name not in theirs.late:
                _require_equal("a column's name", spellings.get(name.casefold(), name), name)
        elif role != roles[name] and name in features and not {role, roles[name]} <= _NUMBERS:
            raise FtrlError(
                f"the column {name!r} is {roles[name]} in one model and {role} in another. "
                "Give it one role when training both, as with --categorical or --numeric"
            )
        elif name in ours.views:
            _require_equal(
                f"the zone of {name!r}", ours.wanted(name).zone, theirs.wanted(name).zone
            )
        if name not in roles or role == "mixed":  # which also reads whatever "numeric" does
            roles[name] = role
    views = ours.views | {n: joint_views(ours.views.get(n, ()), v) for n, v in theirs.views.items()}
    early = {name for one in (ours, theirs) for name in one.roles if name not in one.late}
    return replace(
        ours,
        roles=roles,
        views=views,
        width=ours.width or theirs.width,
        changed=ours.changed or theirs.changed,
        options=theirs.options | ours.options,
        late=[name for name in roles if name not in early],
    )


def _join_classes(ours: Labels, theirs: Labels) -> list[int]:
    """Add their classes to ours. Return, for each of ours, its number there or a spare one."""
    _require_equal("loss", ours.loss, theirs.loss)
    _require_equal(
        "setting one label against the rest", ours.against_the_rest, theirs.against_the_rest
    )
    places = [int(ours.number_of(name, learning=True)) for name in theirs.classes]
    if ours.loss.two_classes:
        if places != [1, 0][: len(places)] or (
            ours.classes and not places and ours.number_of("1", False) != 1
        ):
            raise FtrlError(
                "the models predict different labels. Train both with the same --positive"
            )
        return []
    if -1 in places:
        raise FtrlError("together the models have too many classes")
    spare = [place for place in range(len(ours.classes)) if place not in places]
    return np.argsort([*places, *spare]).tolist()  # type: ignore[no-any-return]
