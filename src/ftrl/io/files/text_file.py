"""What the sources of text files have in common."""

from ftrl.io.base import Source
from ftrl.io.files.paths import fingerprint
from ftrl.io.files.streams import TextStream


class TextFile(Source):
    """A source that reads a `TextStream`."""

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

    def close(self) -> None:
        self.stream.close()
