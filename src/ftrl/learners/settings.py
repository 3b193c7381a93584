"""What every learner's settings provide."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from ftrl.errors import FtrlError

if TYPE_CHECKING:  # the command line reads the options, and must not wait for the compiler
    from ftrl.learners.base import Loss, State

Views = Mapping[str, tuple[str, ...]]


def edition() -> int:
    """Return a field for the rules that a model learns by, which is no option. Models saved in
    format 1 have edition 1, so that they go on, and can be played again, as they began."""
    return field(default=2, repr=False, kw_only=True)


@dataclass(frozen=True)
class Learner(ABC):
    """A learner's settings: a frozen dataclass, whose fields are its options."""

    name: ClassVar[str]
    # The features that a column yields (see `ftrl.features.views`), by its role or by the kind of
    # its numbers. A model stores them, so a change here affects only new models.
    views: ClassVar[Views] = {
        "numeric": ("exact4", "bin1"),
        "mixed": ("exact4", "bin1"),
        "date": ("date", "month", "hour", "weekday"),
    }
    # Whether a column is spread over so many features that no single weight says much.
    spreads_columns: ClassVar[bool] = False
    only_loss: ClassVar[str | None] = None
    # Whether the state is the exact minimiser of its rows' losses. It then does not mind their
    # order, and merges exactly.
    exact: ClassVar[bool] = False

    @property
    def tunes_itself(self) -> bool:
        """Whether it tests itself on each new row, and so must be told of rows that come again."""
        return False

    @property
    def reads_matrices_as_tables(self) -> bool:
        """Whether a dense matrix's columns get `views`. If not, each is one feature, as it is."""
        return False

    @property
    def needs_order(self) -> str | None:
        """The option that gives the order of the rows a meaning, if one is set."""
        return None

    @property
    def rows_ahead(self) -> int:
        """How many rows before its label is known a row is predicted."""
        return 1

    def without_intercept(self) -> Learner:
        """Return the settings to start with if the model is to have no intercept."""
        return self

    @property
    def crosses_by_default(self) -> bool:
        """Whether `start_crossing` is used unless the user declines it."""
        return False

    @property
    def looks_again(self) -> bool:
        """Whether a state from `start_crossing` is to have a second look; see `LooksAgain`."""
        return False

    @abstractmethod
    def start(self, loss: Loss) -> State:
        """Return the state before any row."""

    def start_crossing(self, loss: Loss) -> State:
        """Return a state that finds crosses by itself."""
        raise FtrlError(
            f"--cross auto needs the adaptive learner. With {self.name}, give --cross A:B"
        )
