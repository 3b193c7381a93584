"""The disk cache of compiled kernels: one file for each kernel and signature.

Numba's own cache misses edits outside a kernel's file, and fails on a damaged entry. Here a file's
name is a hash of the kernel's module and of every module that it imports from this package, so an
edit recompiles just the kernels that it can affect. Those compiled at installation are in the
package itself.
"""

import contextlib
import hashlib
import os
import pickle
import re
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
from llvmlite import binding as llvm

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from (ftrl[\w.]*) import (\([^)]*|.*)", re.M)
_NO_COMPILED_CODE = {"ftrl", "ftrl.errors"}  # so an edit to these recompiles nothing
_KEPT_SECONDS = 30 * 24 * 3600
_SETTINGS = "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", "NUMBA_BOUNDSCHECK"
NUMBA = Path(str(getattr(find_spec("numba"), "origin", ""))).parent


def _directory() -> Path:
    """Return where compiled code is kept. It may be read-only, as in an image, or absent."""
    root = Path(os.environ.get("FTRL_CACHE_DIR") or platformdirs.user_cache_dir("ftrl"))
    with contextlib.suppress(OSError):
        (root / "kernels").mkdir(parents=True)
        for old in root.glob("kernels-" + "[0-9a-f]" * 16):  # as version 0.1.0 laid them out
            shutil.rmtree(old)
    return root / "kernels"


DIRECTORY = _directory()
INSTALLED = Path(__file__).with_name("compiled") / "kernels"


@cache
def machine() -> str:
    """Return a hash of all that decides whether compiled code fits, besides the kernel's source."""
    processor = [llvm.get_process_triple(), llvm.get_host_cpu_name()]
    with contextlib.suppress(RuntimeError):  # LLVM cannot list them everywhere
        processor.append(llvm.get_host_cpu_features().flatten())
    versions = (NUMBA / "_version.py").read_bytes(), sys.version
    makers = [_source(f"ftrl._native.{name}") for name in ("dispatching", "helpers")]
    key = processor, versions, makers, list(map(os.environ.get, _SETTINGS))
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]


@cache
def _source(module: str) -> tuple[bytes, list[str]] | None:
    """Return a hash of one of our modules, and the names that it imports at its top level."""
    path = _PACKAGE.joinpath(*module.split(".")[1:])
    for file in path.with_suffix(".py"), path / "__init__.py":
        with contextlib.suppress(OSError):
            text, names = file.read_bytes(), []
            for package, listed in _IMPORT.findall(text):
                modules = re.findall(rb"\b[a-z_][a-z_\d]*", listed) if _is_package(package) else []
                names += [package, *(package + b"." + name for name in modules)]
            return hashlib.sha256(text).digest(), [name.decode() for name in names]
    return None


def _is_package(name: bytes) -> bool:
    return hasattr(sys.modules.get(name.decode()), "__path__")


@cache
def digest(*modules: str) -> str:
    """Return a hash of the source of these modules, and of all that they import from ours."""
    hashes, waiting = {}, [module for module in modules if module.partition(".")[0] == "ftrl"]
    while waiting:
        module = waiting.pop()
        if module not in hashes and module not in _NO_COMPILED_CODE and (found := _source(module)):
            hashes[module] = found[0]
            waiting += found[1]
    return hashlib.sha256(b"".join(hashes[module] for module in sorted(hashes))).hexdigest()[:32]


def modules_of(value: Any) -> list[str]:
    """Return the modules that define a function and the functions that it closes over."""
    if isinstance(value, tuple):
        return [module for part in value for module in modules_of(part)]
    function = getattr(value, "py_func", value)
    cells = tuple(cell.cell_contents for cell in getattr(function, "__closure__", None) or ())
    return [function.__module__, *modules_of(cells)] if callable(function) else []


@cache
def _sweep(directory: Path) -> None:
    """Remove the kernels that no run has used for a month."""
    for file in directory.iterdir():
        if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
            file.unlink()


def _whole(path: Path) -> bytes | None:
    """Return what a file holds, unless it is absent or damaged."""
    with contextlib.suppress(OSError):
        contents = path.read_bytes()
        if contents[:4] == zlib.crc32(contents[4:]).to_bytes(4):
            return contents[4:]
    return None


class Entry(NamedTuple):
    """What is kept of a kernel. All but the last let it run without Numba."""

    machine_code: bytes
    wrapper: str  # the name of the function that Python calls; empty if it needs Numba
    function: str  # the name of the one that other kernels call
    environment: str  # the name of a variable that the wrapper requires to be set
    needs: list[str]  # the names of the outside functions and objects that it uses
    for_numba: bytes


def name_for(function: Callable[..., Any], closure: bytes, arguments: object) -> str:
    """Return the name of a kernel's file, given what it closes over and its arguments' types."""
    place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
    key = place, digest(*modules_of(function)), closure, arguments, machine()
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def read(name: str) -> Entry | None:
    if not (contents := _whole(DIRECTORY / name) or _whole(INSTALLED / name)):
        return None
    with contextlib.suppress(OSError):
        os.utime(DIRECTORY / name)
    return Entry(*pickle.loads(contents))


def write(name: str, entry: Entry) -> None:
    """Keep a kernel. Whatever goes wrong, only time is lost."""
    path, contents = DIRECTORY / name, pickle.dumps(tuple(entry))
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    with contextlib.suppress(OSError):
        _sweep(DIRECTORY)
    try:
        draft.write_bytes(zlib.crc32(contents).to_bytes(4) + contents)
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
