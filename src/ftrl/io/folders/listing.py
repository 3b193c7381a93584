"""From the paths that the user gave to the files to read."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any
from urllib.parse import quote

from ftrl.errors import FtrlError
from ftrl.io.files.paths import is_url, without_secrets
from ftrl.io.folders.partitions import PartitionPath, folders_of, keys_of
from ftrl.io.formats import format_by_name

# These keep files whose rows were deleted or replaced, and only their logs know which.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def files_of(paths: Sequence[Any]) -> list[Any]:
    """Return the paths, with each folder replaced by its files.

    A folder named ``country=de`` gives its files a column, if it lies in a folder that was given,
    or if it is one of those that tell the given paths apart.
    """
    if any(isinstance(path, PartitionPath) for path in paths):  # these have been listed already
        return list(paths)
    inside = [_listed(os.fspath(path), alone=len(paths) == 1) for path in paths]
    if not any(inside) and not any("=" in os.fspath(path) for path in paths):
        return list(paths)
    folders = [
        folders_of(f"{without_secrets(os.fspath(path))}/-" if names else os.fspath(path))
        for path, names in zip(paths, inside, strict=True)
    ]
    depth = sum(
        1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    )
    in_all = set.intersection(*(set(keys_of(own[depth:])) for own in folders))
    files: list[Any] = []
    for path, names in zip(map(os.fspath, paths), inside, strict=True):
        for name in names or [""]:
            keys = in_all.union(keys_of(name.split("/")[:-1]))
            files.append(PartitionPath.of(_joined(path, name) if name else path, keys))
    return files


def _joined(folder: str, name: str) -> str:
    if not is_url(folder):
        return os.path.join(folder, name)
    address, mark, query = folder.partition("?")
    return f"{address.rstrip('/')}/{quote(name, safe='/=')}{mark}{query}"


def _listed(path: str, alone: bool) -> list[str]:
    """Return the names of a folder's data files, in order. A file has none."""
    may_be_remote_folder = is_url(path) and (alone or without_secrets(path).endswith("/"))
    if not (may_be_remote_folder or (path != "-" and os.path.isdir(path))):
        return []
    import pyarrow as pa
    from pyarrow import fs

    try:
        system, root = fs.FileSystem.from_uri(path if is_url(path) else os.path.abspath(path))
        if system.get_file_info(root).type != fs.FileType.Directory:
            return []
    except (OSError, pa.ArrowException):  # whoever opens it says why; workers may yet see it
        return []
    from pyarrow import dataset

    name, root = without_secrets(path), root.rstrip("/")
    for log, kind in _LOGS.items():
        if system.get_file_info(f"{root}/{log}").type == fs.FileType.Directory:
            raise FtrlError(
                f"{name} is a {kind} table, whose files may hold deleted rows. "
                "Export it as Parquet, or in Python give its Arrow reader"
            )
    # This leaves out names that start with _ or a dot. With a schema, it opens no file.
    found = dataset.dataset(root, pa.schema([]), filesystem=system).files
    names = [file.path[len(root) + 1 :] for file in system.get_file_info(found) if file.size]
    if not names:
        raise FtrlError(f"the folder {name} has no files of data")
    if len(kinds := {format_by_name(file): file for file in names}) > 1:
        raise FtrlError(
            f"the folder {name} has files of several formats, such as "
            f"{' and '.join(sorted(kinds.values())[:2])}. Give the files of one"
        )
    return sorted(names, key=_by_number)


def _by_number(name: str) -> list[str | int]:
    """Sort ``month=2`` before ``month=10``, so that rows come in the order of time."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]
