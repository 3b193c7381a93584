"""What the sources of text files have in common."""

from ftrl.io.base import FileSize, Ranges, Source
from ftrl.io.files.paths import fingerprint
from ftrl.io.files.shards import TextByPosition, TextShard, measure_text
from ftrl.io.files.streams import TextStream


class TextFile(Source):
    """A source that reads a `TextStream`. Workers share it by lines."""

    is_text_file = True

    def __init__(self, stream: TextStream) -> None:
        self.stream, self.name, self.size = stream, stream.name, stream.size

    @property
    def position(self) -> int:
        return self.stream.tap.position

    def fingerprint(self) -> str | None:
        if self.size is None or self.stream.path == "-":
            return None
        if self.position == self.size:
            return self.stream.tap.digest.hexdigest()
        return fingerprint(self.stream.path)

    def measure(self) -> FileSize:
        return measure_text(self.stream)

    def narrow(self, ranges: Ranges) -> None:
        self._shard = TextShard(self.stream, ranges, self.header_bytes(), self.starts_row)
        self.stream.shard = self._shard.blocks()

    def number_in_file(self, number: int) -> int:
        return self._shard.line_in_file(number)

    def header_bytes(self) -> bytes:
        """Return what stands above the rows. Every shard is given it."""
        return b""

    def starts_row(self, text: TextByPosition, at: int) -> bool:
        """Say whether the line that starts at ``at`` is the first of a row."""
        return True

    def close(self) -> None:
        self.stream.close()
