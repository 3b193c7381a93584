"""The disk cache of compiled kernels: one file for each kernel and signature.

Numba's own cache misses edits outside a kernel's file, and fails on a damaged entry. Here a file's
name is a hash of the kernel's module and of every module that it imports from this package, so an
edit recompiles just the kernels that it can affect. Those compiled at installation are in the
package itself.
"""

import contextlib
import hashlib
import logging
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
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding as llvm
from numba.core import caching, compiler, serialize
from numba.core.registry import cpu_target
from numba.core.runtime import _nrt_python  # type: ignore[attr-defined]

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from (ftrl[\w.]*) import (\([^)]*|.*)", re.M)
_NO_COMPILED_CODE = {"ftrl", "ftrl.errors", __name__}  # so an edit to these recompiles nothing
_KEPT_SECONDS = 30 * 24 * 3600
_config: Any = numba.config  # its settings are made at run time, so type checkers cannot see them
COMPILING = logging.getLogger("ftrl.compiling")  # gets a kernel's name before it is compiled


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
    """Return a hash of all that decides whether compiled code fits, besides our own source."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    key = processor, _config.BOUNDSCHECK, numba.__version__, sys.version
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


def _modules_of(value: Any) -> list[str]:
    """Return the modules that define a function and the functions that it closes over."""
    if isinstance(value, tuple):
        return [module for part in value for module in _modules_of(part)]
    function = getattr(value, "py_func", value)
    cells = tuple(cell.cell_contents for cell in getattr(function, "__closure__", None) or ())
    return [function.__module__, *_modules_of(cells)] if callable(function) else []


def _record_layouts(types: Any) -> list[Any]:
    """Return the module and fields of each named tuple among some types. Their text has neither."""
    found = []
    for kind in types:
        if hasattr(kind, "fields") and hasattr(kind, "instance_class"):
            found.append((kind.instance_class.__module__, kind.fields))
        if isinstance(kind, numba.types.BaseTuple):
            found += _record_layouts(kind)
    return found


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


@cache
def _name_runtime() -> None:
    """Let machine code find Numba's runtime. Numba's own way also compiles a part of it."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _rebuilt(context: Any, saved: Any, function: Any, *rest: Any) -> Any:
    """Load a kernel. Its LLVM code is parsed only if another kernel is compiled with it."""
    name, kind, (machine_code, bitcode) = saved
    symbols = function.llvm_func_name, function.llvm_cpython_wrapper_name
    context.codegen()._engine._defined_symbols.update(symbols)
    saved = name, kind, (machine_code, llvm.parse_assembly("").as_bitcode())
    result = compiler.CompileResult._rebuild(context, saved, function, *rest)
    result.library._get_module_for_linking = cache(lambda: llvm.parse_bitcode(bitcode))
    return result


class KernelCache(caching.NullCache):
    """Takes the place of a dispatcher's own cache. Whatever goes wrong, only time is lost."""

    def __init__(self, function: Callable[..., Any], directory: Path, options: Any) -> None:
        self._function, self._directory, self._options = function, directory, options
        # Read the source now: by the first call, an upgrade may have replaced what was imported.
        digest(function.__module__)

    def _name(self, signature: Any) -> str:
        function = self._function
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        arguments = getattr(signature, "args", signature)
        key = (
            (function.__module__, function.__qualname__, function.__code__.co_firstlineno),
            (digest(*_modules_of(function)), serialize.dumps(cells) if cells else b""),
            (str(signature), _record_layouts(arguments), machine()),
        )
        return hashlib.sha256(repr(key).encode()).hexdigest()[:32]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._name(sig)
        if not (contents := _whole(self._directory / name) or _whole(INSTALLED / name)):
            COMPILING.info(self._function.__qualname__)
            return None
        with contextlib.suppress(OSError):
            os.utime(self._directory / name)
        if self._options.get("_nrt", True):
            target_context.refresh()
        else:  # a refresh imports all that Numba could ever compile: a third of a short run
            _name_runtime()
        return _rebuilt(target_context, *pickle.loads(contents))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        *parts, environments = cres._reduce()
        # Only code that makes objects needs its callees' modules, which are slow to import.
        parts.append(environments if self._options.get("_nrt", True) else ())
        path, contents = self._directory / self._name(sig), serialize.dumps(parts)
        draft = path.with_suffix(f".{secrets.token_hex(4)}")
        with contextlib.suppress(OSError):
            _sweep(self._directory)
        try:
            draft.write_bytes(zlib.crc32(contents).to_bytes(4) + contents)
            draft.replace(path)
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()
