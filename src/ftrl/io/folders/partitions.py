"""The columns that a file's path gives it, as in ``events/country=de/part-0.parquet``."""

import os
from collections.abc import Collection, Iterable
from pathlib import PurePath
from typing import Self
from urllib.parse import unquote

from ftrl.io.files.paths import is_url, without_secrets


class PartitionPath(str):
    """The path of one file among several, with the folders' keys that are columns of them all."""

    keys: frozenset[str]

    @classmethod
    def of(cls, path: str, keys: Iterable[str]) -> Self:
        made = cls(path)
        made.keys = frozenset(keys)
        return made


def absolute(path: str | os.PathLike[str]) -> str:
    """Return a path that means the same in any working folder, and gives the same columns."""
    whole = os.fspath(path) if is_url(os.fspath(path)) else os.path.abspath(path)
    return PartitionPath.of(whole, path.keys) if isinstance(path, PartitionPath) else whole


def folders_of(path: str) -> list[str]:
    """Return the names of the folders around a file, from the outermost."""
    if is_url(path):
        return [unquote(name) for name in without_secrets(path).split("/")[:-1] if name]
    return list(PurePath(os.path.abspath(path)).parent.parts)


def keys_of(folders: Iterable[str]) -> dict[str, str]:
    """Return the folders that are named ``key=value``, by their keys."""
    return {unquote(name.partition("=")[0]): name for name in folders if "=" in name[1:]}


def partition_of(path: str, known: Collection[str]) -> dict[str, str]:
    """Return the values that a path gives to its own keys, and to any of the ``known`` columns."""
    wanted = {name.casefold() for name in [*known, *getattr(path, "keys", ())]}
    named = keys_of(folders_of(path) if path != "-" else [])
    if not (named := {key: name for key, name in named.items() if key.casefold() in wanted}):
        return {}
    import pyarrow as pa
    from pyarrow import dataset

    hive = dataset.HivePartitioning(pa.schema([(key, pa.string()) for key in named]))
    values = dataset.get_partition_keys(hive.parse("/".join([*named.values(), ""])))
    return {key: values.get(key) or "" for key in named}
