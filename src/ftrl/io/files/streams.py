"""A file or a pipe as blocks of UTF-8, whatever its compression and encoding."""

import codecs
import io
import os
import queue
import stat
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash

from ftrl.errors import FtrlError
from ftrl.io.cells.text import PADDING
from ftrl.io.files import unread
from ftrl.io.files.blocks import Block
from ftrl.io.files.compression import Packed, decompressed
from ftrl.io.files.paths import is_url, open_binary, without_secrets
from ftrl.io.limits import LONGEST_LINE

BLOCK_BYTES = 2 << 20  # results never depend on it
HEAD_LINES = 1_000
_HEAD_BYTES = 16 << 20
_PATIENCE = 0.25  # seconds to wait for more of a live stream's head


class _Tap(io.RawIOBase):
    """Counts and hashes the bytes on their way in."""

    def __init__(self, file: Any) -> None:
        self.file, self.position, self.digest = file, 0, xxhash.xxh3_64()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self.file.readinto(buffer)
        self.digest.update(memoryview(buffer)[:count])
        self.position += count
        return count


class TextStream:
    """Text read once, from start to end. ``head`` holds its first lines.

    With ``prompt``, a pipe that pauses gives a short head, so that no row waits for later ones.
    """

    def __init__(self, path: str, encoding: str | None = None, prompt: bool = False) -> None:
        self.path, self.name = path, "standard input" if path == "-" else without_secrets(path)
        self._file = open_binary(path)
        self.size: int | None = None
        if is_url(path):
            self.size = self._file.size()
        elif stat.S_ISREG((status := os.fstat(self._file.fileno())).st_mode):
            self.size = status.st_size
        self.tap = _Tap(self._file)
        self._arrivals: queue.Queue[bytes | BaseException] | None = None
        self._decoder: codecs.IncrementalDecoder | None = None
        self.ended = False
        self.shard: Iterator[Block] | None = None  # if set, the only part of the text to read
        try:
            self._packed = Packed(self.tap)
            self._reader = decompressed(self._packed, path)
            self.compressed = self._reader is not self._packed
            if self.size is None:
                self._arrivals = queue.Queue(maxsize=64)
                threading.Thread(target=self._listen, args=[self._arrivals], daemon=True).start()
            self.head = self._decoded_head(self._raw_head(prompt), encoding)
        except BaseException:
            self.close()
            raise

    @property
    def plain(self) -> bool:
        """Whether the bytes of the file are the text."""
        return not (self.compressed or self._decoder)

    def close(self) -> None:
        self._file.close()

    def _read(self, size: int) -> bytes:
        try:
            block: bytes = (self._reader.read if self.size else self._reader.read1)(size)
            if self.compressed and self._packed.has_more and not block:
                raise EOFError("padding or stray bytes follow a compressed stream")
        except Exception as error:  # each codec has errors of its own
            if not (self.compressed or isinstance(error, OSError)):
                raise
            raise FtrlError(
                f"{self.name} is damaged or cut short ({error}). Unpack it, or copy it again"
            ) from None
        return block

    def _listen(self, arrivals: "queue.Queue[bytes | BaseException]") -> None:
        try:
            while block := self._read(1 << 20):
                arrivals.put(block)
            arrivals.put(b"")
        except BaseException as error:
            arrivals.put(error)

    def _next(self, size: int, patience: float | None = None) -> bytes:
        """Return about ``size`` bytes, or from a pipe those that have come."""
        if self._arrivals is None:
            block = self._read(size)
            self.ended = not block
            return block
        parts: list[bytes] = []
        while size > 0 and not self.ended:
            try:
                part = self._arrivals.get(block=not parts, timeout=patience)
            except queue.Empty:
                break
            if isinstance(part, BaseException):
                raise part
            parts.append(part)
            size, self.ended = size - len(part), not part
        return b"".join(parts)

    def _raw_head(self, prompt: bool) -> bytes:
        head, lines = bytearray(), 0
        while not self.ended and lines <= HEAD_LINES + 50:
            if len(head) > (_HEAD_BYTES if lines > 1 else LONGEST_LINE):
                break
            patience = _PATIENCE if prompt and lines else None
            if not (block := self._next(1 << 16, patience)):
                break
            head += block
            codes = np.frombuffer(block, np.uint8)  # as `bytes.count` is slow on long lines
            lines += max(int(np.count_nonzero(codes == end)) for end in b"\n\r")
        return bytes(head)

    def wait_for_more(self) -> bool:
        """Lengthen a head that a pause cut short. Return whether there was more."""
        if self.ended or len(self.head) > LONGEST_LINE:
            return False
        self.head += self._utf8(self._next(1 << 16))
        return True

    def _decoded_head(self, head: bytes, encoding: str | None) -> bytes:
        unread.refuse(self.name, head, unread.BINARY)
        self.encoding = encoding or _guess_encoding(self.name, head)
        try:
            if codecs.lookup(self.encoding).name not in ("utf-8", "ascii"):
                self._decoder = codecs.getincrementaldecoder(self.encoding)()
        except LookupError:
            raise FtrlError(f"unknown encoding {encoding!r}; try utf-8 or cp1252") from None
        head = self._utf8(head).removeprefix(codecs.BOM_UTF8)
        if b"\0" in head[:2]:
            raise FtrlError(f"{self.name} is not plain text. If it is UTF-16: --encoding utf-16-le")
        return head

    def _utf8(self, block: bytes) -> bytes:
        try:
            return self._decoder.decode(block, self.ended).encode() if self._decoder else block
        except UnicodeError as error:
            raise FtrlError(
                f"{self.name} is not {self.encoding} text ({error}). Give --encoding"
            ) from None

    def blocks(self) -> Iterator[Block]:
        """Yield the text. What a block's reader leaves unconsumed starts the next block."""
        return self.shard or self.all_blocks()

    def all_blocks(self) -> Iterator[Block]:
        """Like `blocks`, but never only a shard's."""
        rest: Any = b""
        fresh = self.head
        while True:
            if len(rest) > LONGEST_LINE:
                raise FtrlError(
                    f"{self.name} has a line longer than {LONGEST_LINE >> 20} MB. "
                    "Check its format, and look for a quote that is never closed"
                )
            room = max(BLOCK_BYTES, len(rest))
            direct = not (fresh or self.ended or self.compressed or self._arrivals or self._decoder)
            if not (fresh or self.ended or direct):
                fresh = self._utf8(self._next(room))
            text = np.empty(len(rest) + (room if direct else len(fresh)) + PADDING, np.uint8)
            text[: len(rest)] = np.frombuffer(rest, np.uint8)
            if direct:  # straight into the buffer that the kernels read
                count = self._reader.readinto(text[len(rest) : -PADDING])
                self.ended = count < room
            else:
                count = len(fresh)
                text[len(rest) : -PADDING] = np.frombuffer(fresh, np.uint8)
            block = Block(text, len(rest) + count, self.ended)
            yield block
            if self.ended:
                return
            rest, fresh = text[block.consumed : block.size], b""


def _guess_encoding(name: str, head: bytes) -> str:
    if head.isascii() and b"\0" not in head:
        return "ascii"
    import charset_normalizer

    whole_lines = head if b"\0" in head else head[: head.rfind(b"\n") + 1] or head
    candidates = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
    matches = charset_normalizer.from_bytes(
        whole_lines, steps=1, cp_isolation=candidates, threshold=100.0, preemptive_behaviour=False
    )
    fitting = {encoding for match in matches for encoding in match.could_be_from_charset}
    if not fitting:
        raise FtrlError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Give --encoding")
    return min(fitting, key=candidates.index)
