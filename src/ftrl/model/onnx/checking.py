"""Running a new graph beside its model, so that a graph that differs is never written."""

import copy
import warnings
from dataclasses import replace

import numpy as np
import onnxruntime
import pyarrow as pa

from ftrl._native.arrays import Array
from ftrl.errors import FtrlWarning
from ftrl.io.cells.converting import AS_DATE
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.model.core import Core
from ftrl.model.onnx.features import MATRIX, Column, Reading
from ftrl.model.onnx.lexicon import NotExportable
from ftrl.model.scorer import Scorer

_ROWS, _TOLERANCE = 500, 1e-7
_UNUSUAL = np.array([np.nan, 0.0, 1.0, -1.0, 0.37, 1e9 + 0.5, -1e12, 1e20])
_TIMES = np.r_[np.nan, np.arange(0, 2.2e9, 1234567)]


def _numbers(rng: np.random.Generator, edges: list[Array]) -> Array:
    """Draw numbers that lie on the edges that matter, between them, and far from them."""
    known = np.concatenate([[1.0], *edges])
    known = known[np.abs(known) < LARGEST_NUMBER]
    one, other = rng.choice(known, (2, _ROWS))
    between = one + (other - one) * rng.random(_ROWS)
    kinds = [one, between, between.round(), rng.choice(_UNUSUAL, _ROWS)]
    return np.choose(rng.integers(len(kinds), size=_ROWS), kinds)


def _cells(rng: np.random.Generator, reading: Reading, column: Column) -> np.ndarray:
    name = column.wanted.name
    if column.wanted.mode == AS_DATE:
        days = np.concatenate([[0.0], *reading.edges.get(name, [])])
        known = 86400 * np.floor(rng.choice(days, _ROWS)) + rng.integers(86400, size=_ROWS)
        return np.where(rng.random(_ROWS) < 0.7, known, rng.choice(_TIMES, _ROWS))
    numbers = _numbers(rng, reading.edges.get(name, []))
    if column.text is None:
        return numbers
    words = np.array(["", "(never seen)", *reading.words.get(name, [])], object)
    cells: np.ndarray = words[
        (len(words) * rng.random(_ROWS) ** 3).astype(int)
    ]  # the common ones come first
    if column.number is None:
        return cells
    return np.where(
        rng.random(_ROWS) < 0.3, cells, [f"{x:.12g}" for x in numbers.round(9).tolist()]
    )


def _for_the_model(cells: np.ndarray, column: Column) -> pa.Array:
    if column.wanted.mode != AS_DATE:
        return pa.array(cells)
    return pa.array(cells, from_pandas=True).cast(pa.int64()).cast(pa.timestamp("s"))


def require_agreement(graph: bytes, core: Core, reading: Reading) -> None:
    """Compare the two on rows of known, missing, unseen and far-out values."""
    rng = np.random.default_rng(0)
    data: object
    core = copy.copy(core)
    core.schema = replace(core.schema, canonical=False)  # the graph respells nothing
    if not reading.matrix:
        columns = reading.columns
        inputs = {name: _cells(rng, reading, column) for name, column in columns.items()}
        inputs |= {name: rng.normal(size=_ROWS) for name in core.schema.named("offset")}
        data = pa.table({name: _for_the_model(inputs[name], columns[name]) for name in columns})
    else:
        edges = (reading.edges.get(str(place), []) for place in range(core.schema.width or 0))
        data = matrix = np.nan_to_num(np.stack([_numbers(rng, own) for own in edges], axis=1))
        inputs = {MATRIX: matrix}
    with warnings.catch_warnings(action="ignore", category=FtrlWarning):
        expected = Scorer(core, held=True).predict(data, threads=1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    (found,) = session.run(None, inputs)
    typical = float(np.median(np.abs(expected)))
    if not np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE * typical):
        raise NotExportable("on test rows, its graph would not predict what it does")
