"""The Open Inference Protocol over REST, with its extension for binary tensors.

A request has a tensor for each column, with a value for each row.
"""

import math
from collections.abc import Iterator

import numpy as np
import orjson

from ftrl import __version__
from ftrl.errors import FtrlError
from ftrl.serving.messages import Reply, Row, parse, require_few_rows
from ftrl.serving.served import Served

JSON_LENGTH = "inference-header-content-length"  # where the binary tensors begin
SERVER = {"name": "ftrl", "version": __version__, "extensions": ["binary_tensor_data"]}
_MATRIX = "input"  # the one input of a model that learned from a matrix
_NUMBERS = {
    "BOOL": "?",
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}

Tensor = dict[str, object]


def _tensor(name: str, datatype: str, *shape: int) -> Tensor:
    return {"name": name, "datatype": datatype, "shape": shape}


def _outputs(model: Served, rows: int) -> list[Tensor]:
    if not (count := len(model.classes)):
        return [_tensor("prediction", "FP64", rows)]
    return [_tensor("prediction", "FP64", rows, count), _tensor("classes", "BYTES", count)]


def metadata(model: Served, name: str) -> dict[str, object]:
    """Describe a model's inputs and outputs."""
    inputs = [
        _tensor(column, "FP64" if role in ("numeric", "linear", "offset") else "BYTES", -1)
        for column, role in model.columns.items()
    ]
    if model.width is not None:
        inputs = [_tensor(_MATRIX, "FP64", -1, model.width)]
    return {"name": name, "platform": "ftrl", "inputs": inputs, "outputs": _outputs(model, -1)}


def infer(model: Served, name: str, body: bytes, json_length: str | None) -> tuple[Reply, int]:
    """Answer a request, and count its rows."""
    if json_length is not None and not (json_length.isdecimal() and len(json_length) < 10):
        raise FtrlError("the header Inference-Header-Content-Length must be a number of bytes")
    cut = len(body) if json_length is None else int(json_length)
    request = parse(body[:cut])
    rows = _rows(model, _objects(request, "inputs"), memoryview(body)[cut:])
    values = {"prediction": model.predict(rows), "classes": np.array(model.classes, object)}

    known = {tensor["name"]: tensor for tensor in _outputs(model, len(rows))}
    asked = _objects(request, "outputs") or [{"name": output} for output in known]
    all_binary, tails = _parameter(request, "binary_data_output"), []
    outputs = {}
    for output in asked:
        if (label := str(output.get("name"))) not in known or label in outputs:
            raise FtrlError(f"ask once for each output, among {', '.join(map(repr, known))}")
        outputs[label] = tensor = known[label]
        if _parameter(output, "binary_data", all_binary):
            tails.append(_packed(values[label]))
            tensor["parameters"] = {"binary_data_size": len(tails[-1])}
        else:
            tensor["data"] = values[label].ravel().tolist()
    echo = {"id": _text(request["id"])} if "id" in request else {}
    head = orjson.dumps({"model_name": name, **echo, "outputs": list(outputs.values())})
    if not tails:
        return Reply(head), len(rows)
    headers = [("content-type", "application/octet-stream"), (JSON_LENGTH, str(len(head)))]
    return Reply(b"".join([head, *tails]), headers), len(rows)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise FtrlError("a name or an id must be a string")
    return value.encode(errors="replace").decode()


def _objects(request: dict[str, object], key: str) -> list[Tensor]:
    listed = request.get(key) or []
    if not (isinstance(listed, list) and all(isinstance(item, dict) for item in listed)):
        raise FtrlError(f'"{key}" must be a list of objects')
    return listed


def _parameter(holder: dict[str, object], name: str, default: object = None) -> object:
    parameters = holder.get("parameters")
    return parameters.get(name, default) if isinstance(parameters, dict) else default


def _rows(model: Served, inputs: list[Tensor], binary: memoryview) -> list[Row]:
    if not inputs:
        raise FtrlError('give "inputs": a tensor for each column, with a value for each row')
    columns: dict[str, list[object]] = {}
    count = None
    for tensor in inputs:
        name = _text(tensor.get("name"))
        try:
            rows, width = _shape(model, tensor, name)
            if count not in (None, rows):
                raise FtrlError(f"it has {rows} rows, and the input before it has {count}")
            count, (values, binary) = rows, _values(tensor, rows * width, binary)
            names = [name] if model.width is None else list(map(str, range(width)))
            if names[0] in columns:
                raise FtrlError("it is given twice")
        except FtrlError as error:
            error.args = (f"input {name[:60]!r}: {error}",)
            raise
        columns |= {column: values[i::width] for i, column in enumerate(names)}
    if len(binary):
        raise FtrlError(f"{len(binary)} bytes at the end of the body belong to no input")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _shape(model: Served, tensor: Tensor, name: str) -> tuple[int, int]:
    """Return how many rows an input has, and how many columns."""
    if model.columns and model.width is None and not model.knows(name):
        raise FtrlError(f"the model's columns are {', '.join(list(model.columns)[:20])}")
    shape, width = tensor.get("shape"), model.width or 1
    whole = isinstance(shape, list) and shape and all(type(n) is int and n >= 0 for n in shape)
    if not (isinstance(shape, list) and whole and len(shape) < 3 and math.prod(shape[1:]) == width):
        raise FtrlError(f"its shape must be {'[rows]' if width == 1 else f'[rows, {width}]'}")
    require_few_rows(shape[0])
    return shape[0], width


def _values(tensor: Tensor, count: int, binary: memoryview) -> tuple[list[object], memoryview]:
    """Return an input's values, and the binary data that is left for the next inputs."""
    datatype, size = str(tensor.get("datatype")), _parameter(tensor, "binary_data_size")
    if datatype != "BYTES" and datatype not in _NUMBERS:
        raise FtrlError(f"its datatype must be BYTES or one of {', '.join(_NUMBERS)}")
    if size is None:
        values, size = _flat(tensor.get("data")), 0
    elif not (type(size) is int and 0 <= size <= len(binary)):
        raise FtrlError("its binary_data_size does not fit in the body")
    elif datatype == "BYTES":
        values = list(_strings(binary[:size]))
    elif size % np.dtype(_NUMBERS[datatype]).itemsize:
        raise FtrlError(f"its binary_data_size is no whole number of {datatype} values")
    else:
        values = np.frombuffer(binary[:size], _NUMBERS[datatype]).tolist()
    if len(values) != count:
        raise FtrlError(f"its shape needs {count} values, but it has {len(values)}")
    return values, binary[size:]


def _flat(data: object) -> list[object]:
    """Return the values of a JSON tensor, which is flat or has a list for each row."""
    if isinstance(data, list) and set(map(type, data)) == {list}:
        data = [value for row in data for value in row]
    if not isinstance(data, list) or set(map(type, data)) & {list, dict}:
        raise FtrlError('its "data" must be a list of numbers or strings')
    return data


def _strings(data: memoryview) -> Iterator[object]:
    """Read strings, each of which follows its length in four bytes."""
    end = 0
    while end < len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise FtrlError("its last string is cut short")
        yield str(data[start:end], "utf-8", "replace")


def _packed(values: np.ndarray) -> bytes:
    if values.dtype != object:
        return values.astype("<f8").tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, values))
