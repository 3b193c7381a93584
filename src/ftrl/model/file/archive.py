"""The model file: a zip of NumPy arrays and one JSON description, each with its checksum.

`numpy.load` opens it. Nothing in it is ever unpickled or run.
"""

import math
import os
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.lib import format as npy

from ftrl.errors import FtrlError
from ftrl.io.formats import format_by_name
from ftrl.io.output import MODEL_DESCRIPTION, holds_model

FORMAT = 2  # a change of meaning raises it, and adds a step to `upgrade`
_PIECE = 1 << 20  # small enough to be in the cache for both the checksum and the copy


def refuse_replacing_data(path: Any) -> None:
    """Raise if a model is to take the place of a data file, as in ``-o *.csv``."""
    is_named_as_data = path is not None and format_by_name(os.fspath(path))
    if is_named_as_data and os.path.isfile(path) and not holds_model(path):
        raise FtrlError(f"{path} holds data, not a model. Give the model another name")


def write(file: BinaryIO, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Write a description and named arrays. The same model always gives the same bytes."""
    listed = {"format": FORMAT, "arrays": list(arrays), **description}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(
            zipfile.ZipInfo(MODEL_DESCRIPTION),
            orjson.dumps(listed, option=orjson.OPT_SERIALIZE_NUMPY),
        )
        for name, array in arrays.items():
            array = np.require(array, requirements="C")
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                data = array.reshape(-1).view(np.uint8)
                for start in range(0, len(data), _PIECE):
                    member.write(data[start : start + _PIECE].data)


def read(file: BinaryIO, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Undo `write`. No size that the file declares is believed beyond the file's own."""
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if sum(m.file_size for m in members) > size or any(m.compress_type for m in members):
            raise ValueError("it declares more data than it holds")
        description = orjson.loads(archive.read(MODEL_DESCRIPTION))
        if description["format"] > FORMAT:
            raise FtrlError(f"{name} was written by a newer ftrl. Upgrade to open it")
        names = dict.fromkeys(description["arrays"])
        return description, {name: _read_array(archive, f"{name}.npy") for name in names}


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        size = math.prod(shape) * dtype.itemsize
        if dtype.kind not in "biuf" or member.tell() + size != archive.getinfo(name).file_size:
            raise ValueError(f"its array {name} has the wrong size or type")
        data = np.empty(size, np.uint8)
        for start in range(0, size, _PIECE):
            data[start : start + _PIECE] = np.frombuffer(member.read(_PIECE), np.uint8)
        return data.view(dtype).reshape(shape)
