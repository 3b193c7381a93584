"""Everything that a user can set. A model stores all of it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from ftrl.errors import FtrlError
from ftrl.intervals.levels import levels_of
from ftrl.io.limits import MOST_CROSSES
from ftrl.io.reading import Reading
from ftrl.learners.registry import LEARNERS, learner_class, register
from ftrl.learners.settings import Learner
from ftrl.options import LOSSES, flag, names_of, option, option_names, refuse_idle, skips_bad_rows

if TYPE_CHECKING:  # the command line is built from these fields, and must not load the compiler
    from ftrl.learners.base import Loss, State


# Settings that say how to go through the data, and so may change when a model is resumed.
RUN_OPTIONS = {"passes", "shuffle", "seed", "on_error", "max_features", "label", *vars(Reading())}
_LOSS_OF = {"quantile": "quantile", "delta": "huber"}  # options that belong to one loss
CHOSEN_ROLES = ("id", "ignore", "categorical", "numeric", "linear", "text", "list", "date")


@dataclass(frozen=True)
class Settings:
    """The options of `ftrl.train`. The manual's reference describes each."""

    learner: Learner
    loss: str | None = option(
        None,
        "What to make small, and so what to predict.  [default: from the labels]",
        choices=LOSSES,
    )
    quantile: str | float | tuple[float, ...] = option(
        0.5, "Predict this quantile, or several, as in 0.1,0.5,0.9.", "LEVELS"
    )
    delta: float | None = option(
        None, "Use the Huber loss, with this threshold.  [default: learned, or 1]"
    )
    label: str | None = option(None, "The column to predict; 'last' is the last one.", "COLUMN")
    positive: str | None = option(None, "The label whose probability is predicted.", "LABEL")
    weight: str | None = option(None, "The column that says how much each row counts.", "COLUMN")
    negative_rate: float | None = option(
        None, "The data kept only this share of its negative rows.", "R"
    )
    offset: str | None = option(None, "Added to the score, in training and in use.", "COLUMN")
    id: tuple[str, ...] = option(
        (), "Copy these to the predictions; do not learn from them.", "COLUMNS"
    )
    ignore: tuple[str, ...] = option((), "Leave these out; with --resume, from now on.", "COLUMNS")
    categorical: tuple[str, ...] = option((), "Each value is a category.", "COLUMNS")
    numeric: tuple[str, ...] = option((), "Amounts, in any units.", "COLUMNS")
    linear: tuple[str, ...] = option((), "Numbers used as they are, with one weight.", "COLUMNS")
    text: tuple[str, ...] = option((), "Split into words.", "COLUMNS")
    list: tuple[str, ...] = option((), "Text cells that hold lists, such as a|b.", "COLUMNS")
    date: tuple[str, ...] = option((), "Dates or times, split into calendar parts.", "COLUMNS")
    cross: tuple[str, ...] = option(
        (),
        "Learn two columns together. auto finds such pairs; none is fastest.  [default: auto]",
        "A:B",
    )
    factors: str | None = option(None, "Low-rank factors for two columns, such as ids.", "A:B")
    intercept: bool = option(True, "Whether to learn a constant term.  [default: intercept]")
    # None until the model starts: it depends on the classes.
    max_features: int | None = option(
        None,
        "Caps memory, by evicting what matters least.  [default: 10000000; fewer past 8 classes]",
        "N",
    )
    passes: int | None = option(
        None,
        "Times to go through the files. 1 also leaves out trees and factors.  [default: once]",
        "N",
    )
    # None: `ftrl.train` shuffles rows that are sorted by anything but time.
    shuffle: bool | None = option(
        None, "Learn the rows in random order.  [default: if sorted, but not by time]"
    )
    seed: int = option(0, "The shuffle's random seed.  [default: 0]")
    on_error: str = option(
        "fail", "Stop at a bad row, or skip it.  [default: fail]", None, ("fail", "skip")
    )
    reading: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        crosses = [self.cross] if isinstance(self.cross, str) else self.cross
        pairs = [c if isinstance(c, str) else ":".join(map(str, c)) for c in crosses]
        object.__setattr__(self, "cross", tuple(dict.fromkeys(pairs)))
        levels = levels_of(self.quantile)
        object.__setattr__(self, "quantile", levels if len(levels) > 1 else levels[0])
        for name in CHOSEN_ROLES:
            object.__setattr__(self, name, names_of(getattr(self, name)))
        for name in ("label", "positive", "weight", "offset"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        if only := self.learner.only_loss:
            if self.loss not in (None, only) or self.positive is not None:
                raise FtrlError(
                    f"the {self.learner.name} learner has only the {only} loss. "
                    "Leave out --loss, --quantile, --delta and --positive, or choose another "
                    "--learner"
                )
            object.__setattr__(self, "loss", only)
        if self.loss is not None:
            self.loss_named(self.loss)
        skips_bad_rows(self.on_error)
        for name in "intercept", "shuffle":
            if getattr(self, name) not in (None, True, False):
                raise FtrlError(f"{name} must be True or False, got {getattr(self, name)!r}")
        if self.negative_rate is not None and not 0 < self.negative_rate <= 1:
            raise FtrlError(
                f"negative_rate must be above 0 and at most 1, got {self.negative_rate}"
            )
        for name, least, most in [
            ("passes", 1, 10**6),
            ("max_features", 1, 2**31),
            ("seed", 0, 2**62),
        ]:
            if (value := getattr(self, name)) is None:
                continue
            if not (hasattr(value, "__index__") and least <= value <= most):
                raise FtrlError(
                    f"{name} must be a whole number from {least} to {most}, got {value}"
                )
            object.__setattr__(self, name, int(value))
        if len(self.cross) > MOST_CROSSES:
            raise FtrlError(f"{len(self.cross):,} crosses are past the limit of {MOST_CROSSES:,}")
        for cross in self.cross:
            if ":" not in cross and cross not in ("auto", "none"):
                raise FtrlError(f"a cross is A:B, auto or none, got {cross!r}")
        if {"auto", "none"} <= set(self.cross):
            raise FtrlError("--cross is auto or none, and cannot be both")
        if not isinstance(self.factors, str | None):
            object.__setattr__(self, "factors", ":".join(map(str, self.factors)))
        if self.factors is not None and ":" not in self.factors:
            raise FtrlError(f"--factors takes two columns, as in A:B, got {self.factors!r}")

    @property
    def pass_count(self) -> int:
        return self.passes or 1

    @property
    def named_crosses(self) -> tuple[str, ...]:
        return tuple(cross for cross in self.cross if ":" in cross)

    @property
    def finds_crosses(self) -> bool:
        by_default = self.learner.crosses_by_default and "none" not in self.cross
        return by_default or "auto" in self.cross

    @property
    def looks_again(self) -> bool:
        """Whether a new model is to have trees and factors, where they help."""
        wanted = self.finds_crosses and self.passes != 1
        return self.learner.looks_again and wanted and self.loss != "hinge"  # it is flat in parts

    @property
    def levels(self) -> tuple[float, ...]:
        """The quantiles to predict, if there are several. The learner's is then the median."""
        return self.quantile if isinstance(self.quantile, tuple) else ()

    @property
    def shift(self) -> float:
        """What turns the log-odds among the rows that were kept into those among all rows."""
        return math.log(self.negative_rate or 1.0)

    def start(self, loss: Loss) -> State:
        """Return the learner's state before any row."""
        if self.shift and not (loss.name == "logistic" and self.intercept):
            raise FtrlError(
                "--negative-rate is for a model with two classes, the logistic loss and an "
                "intercept. Leave it out"
            )
        if loss.many_classes:
            refuse_idle("under softmax, as every class would get it", offset=self.offset)
        if self.factors and (loss.many_classes or not replace(self, passes=None).looks_again):
            raise FtrlError(
                "--factors is for the adaptive learner, on two classes or an amount, without "
                "--loss hinge, --ahead, --sparsity or --cross none. Leave it out"
            )
        learner = self.learner if self.intercept else self.learner.without_intercept()
        return learner.start_crossing(loss) if self.finds_crosses else learner.start(loss)

    def loss_named(self, name: str) -> Loss:
        from ftrl.learners.base import Loss

        if name == "huber":
            return Loss(name, 1.0 if self.delta is None else self.delta, self.delta is None)
        level = self.quantile if isinstance(self.quantile, float) else 0.5
        return Loss(name, level if name == "quantile" else 0.0)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Settings:
        """Build settings from flat options, among them the learner's own. None means not given."""
        given = {name: value for name, value in options.items() if value is not None}
        reading = {name: given.pop(name) for name in option_names(Reading) if name in given}
        reading["columns"] = names_of(reading.get("columns"))
        learner = given.pop("learner", None)
        for name, loss in _LOSS_OF.items():
            if name in given and given.setdefault("loss", loss) != loss:
                refuse_idle(f"under the {given['loss']} loss", **{name: given[name]})
        own = {name: given.pop(name) for name in list(given) if name not in option_names(cls)}
        if learner is None:  # the options that are given choose it
            fitting = [n for n, kind in LEARNERS.items() if set(own) <= set(option_names(kind))]
            learner = next(iter(fitting or LEARNERS))
        if not isinstance(learner, Learner):
            learner = learner_class(learner)()
        elif learner.name not in LEARNERS:
            register(type(learner))
        if strays := [name for name in own if name not in option_names(learner)]:
            known = {"target": "label"} | {
                name: name for name in (*option_names(cls), *option_names(learner))
            }
            close = "".join(
                f". Did you mean {flag(known[name])}?"
                for name in get_close_matches(strays[0], known, 1, 0.8)
            )
            raise FtrlError(
                f"{strays[0]!r} is not a setting of a model with the {learner.name} learner{close}"
            )
        return cls(replace(learner, **own), reading=Reading(**reading), **given)

    def run_options(self) -> dict[str, Any]:
        """Return the options that may differ from one run to the next."""
        return {name: value for name, value in self.options().items() if name in RUN_OPTIONS}

    def options(self) -> dict[str, Any]:
        """Return the flat options that `of` takes, as plain values."""
        options = {name: getattr(self, name) for name in option_names(self)}
        options |= {name: None for name, loss in _LOSS_OF.items() if self.loss != loss}
        learner, reading = options["learner"], options.pop("reading")
        own = {name: getattr(learner, name) for name in option_names(learner)}
        return {**options, "learner": learner.name, **own, **vars(reading)}
