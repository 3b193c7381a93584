"""A model as an ONNX graph. It follows the path of a row: columns, features, and then the score."""

import os


def is_onnx(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(".onnx")
