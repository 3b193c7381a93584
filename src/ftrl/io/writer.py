"""What a writer of tables offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.io.cells.text import Texts

Column = Array | Texts | Sequence[str]  # NaN and empty text are missing values
OTHER_COLUMNS = "only some of the files have ids. Predict them one at a time"


def length_of(column: Column) -> int:
    return len(column.spans if isinstance(column, Texts) else column)


def after_ids(ids: Mapping[str, Texts], outputs: Mapping[str, Column]) -> dict[str, Column]:
    """Return the columns to write: the ids, and then the outputs."""
    if taken := ids.keys() & outputs.keys():
        raise FtrlError(f"an id column is named {min(taken)!r}, like the output. Rename it")
    return {**ids, **outputs}


class Writer(ABC):
    """Writes batches of named columns. The first batch gives the names."""

    suffix: str  # of a file of this kind
    names: list[str] | None = None

    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, columns: Mapping[str, Column]) -> None:
        if self.names is None:
            self.names = list(columns)
            self._begin(self.names)
        self._write([columns[name] for name in self.names])

    @abstractmethod
    def _begin(self, names: list[str]) -> None: ...

    @abstractmethod
    def _write(self, columns: list[Column]) -> None: ...

    @abstractmethod
    def append(self, contents: bytes) -> None:
        """In place of `write`, pass on the rows of a whole file of this kind."""

    def close(self) -> None:  # noqa: B027
        """Write whatever is held back."""
