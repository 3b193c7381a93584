"""A piece of a file's text, as the parsers take it."""

import codecs

from ftrl._native.arrays import Bytes
from ftrl.errors import FtrlError
from ftrl.io.cells.text import LINE_FEED, PADDING


class Block:
    """A padded buffer whose first ``size`` bytes are text, and how much of it has been used."""

    def __init__(self, text: Bytes, size: int, final: bool) -> None:
        text[size : size + PADDING] = LINE_FEED
        self.text, self.size, self.final, self.consumed = text, size, final, 0

    def require_utf8(self, start: int, name: str, line: int) -> None:
        """Check the text consumed from ``start`` on, which begins at ``line`` of a file."""
        used = self.text[start : self.consumed]
        try:
            if len(used) and used.max() >= 0x80:
                codecs.utf_8_decode(used.data, "strict", True)
        except UnicodeDecodeError as error:
            line += int((used[: error.start] == LINE_FEED).sum())
            raise FtrlError(
                f"{name}, line {line}: this is not UTF-8 text. Give --encoding, e.g. cp1252"
            ) from None
