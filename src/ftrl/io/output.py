"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ftrl.errors import FtrlError
from ftrl.io.files import compression
from ftrl.io.files.paths import is_pipe
from ftrl.io.formats import CSV, FORMATS, format_by_name
from ftrl.io.writer import Writer

DRAFTS: set[Path] = set()  # the files now being written
MODEL_DESCRIPTION = "model.json"
_NOT_WRITTEN = {".lz4", ".zip", ".xlsx", ".arrow", ".feather"}


def holds_model(path: str | os.PathLike[str]) -> bool:
    """Return whether a file is a zip whose first member is a model's description."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        head = file.read(64)
    return head.startswith(b"PK") and head[30:].startswith(MODEL_DESCRIPTION.encode())


def refuse_overwriting(outputs: Sequence[Any], inputs: Sequence[Any]) -> None:
    """Raise, before any work, if an output cannot be written or would replace a file in use."""
    paths = [os.fspath(p) for p in inputs if isinstance(p, str | os.PathLike) and p != "-"]
    for output in (os.fspath(path) for path in outputs if path not in (None, "-")):
        real = os.path.realpath(output)
        if os.path.isdir(real) or not os.path.isdir(os.path.dirname(real)):
            raise FtrlError(f"cannot write {output}: give a file's name in a folder that exists")
        if is_pipe(real):
            continue
        if not os.access(os.path.dirname(real), os.W_OK):
            raise FtrlError(f"cannot write {output}: its folder is read-only")
        for path in paths:
            both = os.path.exists(path) and os.path.exists(real)
            if os.path.realpath(path) == real or (both and os.path.samefile(path, real)):
                raise FtrlError(f"writing {output} would destroy {path}. Choose another name")
        paths.append(output)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], is_model: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` only once it is whole and on the disk.

    ``-`` is standard output. It, a pipe or a device is written directly.
    Only a model may take the place of a model.
    """
    if path == "-":
        yield sys.stdout.buffer
        return
    direct = is_pipe(path)
    if not is_model and holds_model(path):
        raise FtrlError(f"{path} holds a model, which would be lost. Choose another name")
    target = Path(path if direct else os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    DRAFTS.add(draft)
    try:
        with open(target if direct else draft, "wb" if direct else "xb") as file:
            if not direct and target.exists():
                shutil.copymode(target, draft)
            yield file
            if not direct:
                file.flush()
                os.fsync(file.fileno())
        if not direct:
            os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FtrlError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
        DRAFTS.discard(draft)


@contextlib.contextmanager
def spilling(purpose: str) -> Iterator[None]:
    """Explain a failure to write to a temporary file."""
    try:
        yield
    except OSError as error:
        raise FtrlError(
            f"no room {purpose} in {tempfile.gettempdir()} ({error}). Set TMPDIR"
        ) from None


@contextlib.contextmanager
def table_output(path: str | os.PathLike[str]) -> Iterator[Writer]:
    """Open a file through `replacing`. Its name gives its format and its compression."""
    suffix, kind = Path(path).suffix.lower(), (format_by_name(path) or CSV).writer()
    if kind is None or suffix in _NOT_WRITTEN:
        *some, last = (writer.suffix for f in FORMATS.values() if (writer := f.writer()))
        raise FtrlError(
            f"cannot write {path}: end its name with {', '.join(some)} or {last}, and then with "
            ".gz, .bz2, .xz or .zst to compress it"
        )
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(replacing(path))
        if suffix in compression.WRITTEN:
            file = stack.enter_context(compression.compressing(file, suffix))
        yield stack.enter_context(contextlib.closing(kind(file)))
