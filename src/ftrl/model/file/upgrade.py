"""Bringing an older file up to today's format, once, as it is loaded.

No other code knows of older formats. A change of meaning raises `archive.FORMAT`, and adds a step
here that gives an older model what it needs to keep its features and its predictions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Description = dict[str, Any]
Arrays = dict[str, np.ndarray]  # named as in the file: "features/..." and "learner/..."
Upgrade = Callable[[Description, Arrays], None]  # edits them in place

_STEPS: list[tuple[int, bool, Upgrade]] = []


def upgrade(description: Description, arrays: Arrays) -> None:
    """Run, in order, every step for the file's format or a later one."""
    for old_format, untrained_too, step in _STEPS:
        # A model that has learned nothing holds only its settings.
        if description["format"] <= old_format and (untrained_too or "schema" in description):
            step(description, arrays)


def _from_format(number: int, untrained_too: bool = False) -> Callable[[Upgrade], Upgrade]:
    def add(step: Upgrade) -> Upgrade:
        _STEPS.append((number, untrained_too, step))
        return step

    return add


@_from_format(1, untrained_too=True)
def _drop_options_of_other_losses(description: Description, _: Arrays) -> None:
    """They were stored and ignored. Today they would choose the loss."""
    settings = description["settings"]
    for name, loss in ("quantile", "quantile"), ("delta", "huber"):
        if settings["loss"] != loss:
            settings[name] = None


@_from_format(1)
def _state_how_rows_were_read(description: Description, _: Arrays) -> None:
    """The earliest models had their features in order of name, and durations in their own unit."""
    description["schema"].setdefault("amounts_first", False)
    description["schema"].setdefault("in_seconds", False)


@_from_format(1)
def _keep_how_text_was_split(description: Description, _: Arrays) -> None:
    """Only ASCII characters parted words. For other cells, a schema's defaults are the old ways."""
    roles = description["schema"]["roles"]
    roles |= {name: "ascii text" for name, role in roles.items() if role == "text"}


@_from_format(1)
def _drop_repeated_passes(description: Description, _: Arrays) -> None:
    """A run's record gave its passes apart from its options, which the earliest records lack."""
    for run in description["history"]:
        if passes := run.pop("passes", None):
            run.setdefault("options", {"passes": passes, "shuffle": False})


@_from_format(1)
def _keep_the_first_rules_for_numbers(description: Description, arrays: Arrays) -> None:
    """Their bins were fixed, no value was wild, and ridge's penalty took in a column's mean."""
    settings = description["settings"]
    if settings["learner"] in ("adaptive", "ridge"):
        settings["edition"] = 1
    if settings["learner"] == "ridge":
        arrays["learner/owners"] = np.zeros(len(arrays["learner/slots"]), np.int64)
        arrays["learner/loose"] = np.zeros(0, np.int64)
    if settings["learner"] == "adaptive":
        amounts, shared = arrays["learner/amounts"], np.pad(arrays["learner/shared"], (0, 24))
        shared[31] = -1e300  # no floor
        arrays["learner/shared"] = shared
        arrays["learner/amounts"] = np.pad(amounts, [(0, 0), (0, 26)])
        arrays["learner/bin_views"] = np.zeros((len(amounts), 8))
        arrays["learner/cuts"], arrays["learner/bins"] = np.zeros(0), np.zeros((0, 6))


@_from_format(1)
def _list_what_was_learned(description: Description, _: Arrays) -> None:
    files = (file for run in description["history"] for file in run["files"])
    description["learned"] = {file["fingerprint"]: 1 for file in files}
    description["first_classes"] = 0  # only a run that chose to shuffle needs it


@_from_format(1)
def _put_crosses_after_the_vocabulary(description: Description, arrays: Arrays) -> None:
    """Automatic crosses were the groups 1 to 1,024, and their features were among the others."""
    if description["settings"]["learner"] != "adaptive":
        return
    own = {n.removeprefix("learner/"): arrays.pop(n) for n in list(arrays) if "learner/" in n}
    features, groups, never = own["features"], len(own["amounts"]), 1 << 62
    keys, owners = own.get("keys", np.zeros(0, int)), own.get("owners", np.zeros(0, int))
    crossed, pairs = np.flatnonzero(keys), own.pop("lanes", np.zeros((0, 3), int))[:, :2]
    pairs = pairs[: np.flatnonzero(pairs[:, 0]).max(initial=-1) + 1]
    own |= {"keys": keys[crossed], "owners": owners[crossed] - 1, "crosses": pairs}
    own |= {"crossed_features": features[crossed], "limits": np.array([never, 0, 0])}
    own.setdefault("counts", np.zeros((groups, 2), int))
    own.setdefault("tried", np.zeros((0, 2), int))
    homes = own.pop("homes", np.zeros(0, int))
    own["seen"] = np.packbits(homes > 0)
    if "auto" in description["settings"]["cross"]:
        order = np.r_[0, 1024 + np.arange(1, groups), 1 + np.arange(len(pairs))]
        own["groups"], own["tallies"] = own["groups"][order], own["tallies"][order]
        own["features"] = np.r_[np.zeros((1, *features.shape[1:])), features][homes]
        rows, classes = int(own["shared"][0]), features.shape[1]
        most = 2_000_000 >> max((classes - 1).bit_length() - 3, 0)
        review = 64 if rows < 64 else max(2048, 1 << rows.bit_length())
        own["limits"] = np.array([review, most // max(int(np.count_nonzero(pairs[:, 0])), 1), most])
    arrays |= {f"learner/{name}": array for name, array in own.items()}
