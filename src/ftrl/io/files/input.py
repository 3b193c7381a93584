"""A file on its way to the reader of its format."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from ftrl.io.cells.converting import Notation
from ftrl.io.files.streams import TextStream
from ftrl.io.reading import Reading


@dataclass
class InputFile:
    """A path, and all that is known about how to read it."""

    path: str  # or a URL, or - for standard input
    reading: Reading
    known: Collection[str]  # columns that it should have
    usual: Notation  # how numbers and dates are read where neither the options nor the file say
    prompt: bool  # whether no row of a pipe may wait for later ones

    @cached_property
    def text(self) -> TextStream:
        """The file as UTF-8, whatever its compression and encoding."""
        return TextStream(self.path, self.reading.encoding, self.prompt)

    def close(self) -> None:
        """Release the text, if it was opened."""
        if "text" in vars(self):
            self.text.close()
