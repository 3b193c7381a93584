"""Paths, URLs and ``-``: what each is, and its bytes."""

import io
import os
import re
import sys
from typing import Any

import xxhash

from ftrl.errors import FtrlError


def is_url(path: str) -> bool:
    return "://" in path


def is_pipe(path: str | os.PathLike[str]) -> bool:
    """Is this ``-``, a pipe, a device, or anything else that is neither a file nor a folder?"""
    return path == "-" or (
        os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    )


def without_secrets(path: str) -> str:
    """Return a path as it may be shown or stored: a URL loses its password and its query."""
    return re.sub(r"(?<=://)[^?]*:[^?]*@|\?.*", "", path) if is_url(path) else path


def open_binary(path: str) -> Any:
    """Open a path, an object-store URL, or ``-`` for standard input, without buffering."""
    try:
        if is_url(path):
            from pyarrow import fs

            system, inner = fs.FileSystem.from_uri(path)
            return system.open_input_file(inner)
        return io.FileIO(os.dup(sys.stdin.fileno()) if path == "-" else path)
    except IsADirectoryError:
        raise FtrlError(f"{path} is a folder. Give one file here") from None
    except (OSError, ValueError) as error:
        name, reason = without_secrets(path), str(getattr(error, "strerror", None) or error)
        raise FtrlError(f"cannot read {name}: {reason.replace(path, name)}") from None


def fingerprint(path: str) -> str:
    """Return a hash of a file's bytes."""
    digest = xxhash.xxh3_64()
    with open_binary(path) as file:
        while block := file.read(1 << 19):
            digest.update(block)
    return digest.hexdigest()
