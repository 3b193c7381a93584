"""Writing a graph as arithmetic on tensors, and the few compound operations that models need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from ftrl import __version__
from ftrl._native.arrays import Array, Ints

DOUBLE, INT32, STRING = TensorProto.DOUBLE, TensorProto.INT32, TensorProto.STRING
_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(_ML, 4)]


class Tensor:
    """A value in a graph. Operators add nodes; the other operand must have the same type."""

    __array_ufunc__ = None  # so that NumPy leaves ``array * tensor`` to the tensor

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, kind: str, *others: "Operand", **attributes: object) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: "Operand") -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: "Operand") -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: "Operand") -> "Tensor":
        return self.op("Mul", other)

    def __floordiv__(self, other: "Operand") -> "Tensor":
        return self.op("Div", other).op("Floor")

    def __ge__(self, other: "Operand") -> "Tensor":
        return self.op("GreaterOrEqual", other)

    def equals(self, other: "Operand") -> "Tensor":
        return self.op("Equal", other)

    def where(self, yes: "Operand", no: "Operand") -> "Tensor":
        return self.op("Where", yes, no)

    def clip(self, low: "Operand", high: "Operand") -> "Tensor":
        return self.op("Max", low).op("Min", high)

    def cast(self, to: int) -> "Tensor":
        return self.op("Cast", to=to)

    def columns(self, places: Sequence[int] | Ints) -> "Tensor":
        return self.op("Gather", np.asarray(places, np.int64), axis=1)

    def expanded(self, axis: int) -> "Tensor":
        return self.op("Unsqueeze", np.array([axis]))

    def sum(self, axis: int) -> "Tensor":
        return self.op("ReduceSum", np.array([axis]), keepdims=0)

    def into(self, table: np.ndarray) -> "Tensor":
        """Return ``table[self]``."""
        return self.graph.op("Gather", table, self)

    def filled(self, row: np.ndarray) -> "Tensor":
        """Return a matrix of this one's shape, each of whose rows is ``row``."""
        return self.graph.op("Expand", row, self.op("Shape"))

    def looked_up(self, keys: Sequence[str] | Ints, values: Ints, default: int) -> "Tensor":
        """Return the value of each string or integer in a hash table."""
        if not len(keys):
            return self.filled(np.array(default))
        listed = (
            {"keys_int64s": keys.tolist()}
            if isinstance(keys, np.ndarray)
            else {"keys_strings": keys}
        )
        return self.op(
            "LabelEncoder", **listed, values_int64s=values.tolist(), default_int64=default
        )


Operand = Tensor | np.ndarray | float | str


class Steps(NamedTuple):
    """A function that is ``values[i]`` from ``edges[i]`` up to the next edge."""

    edges: Array  # rising; the first counts as minus infinity
    values: Ints

    @classmethod
    def of_ranges(cls, lows: Array, highs: Array, values: Ints, default: int) -> "Steps":
        """Return the function that has a value in each of some disjoint ranges [low, high)."""
        order = lows.argsort()
        edges = np.r_[-np.inf, np.c_[lows, highs][order].ravel()]
        values = np.r_[default, np.c_[values, np.full(len(values), default)][order].ravel()]
        has_width = np.r_[edges[:-1] < edges[1:], True]
        return cls(edges[has_width], values[has_width].astype(np.int64))


def stepped(x: Tensor, functions: Sequence[Steps]) -> Tensor:
    """Apply a function to each column of a matrix, by one binary search in all of them at once."""
    sizes = np.array([len(function.edges) for function in functions])
    edges, values = (np.concatenate(parts) for parts in zip(*functions, strict=True))
    table, lasts = x.graph.constant(edges), x.graph.constant(sizes.cumsum() - 1)
    place = x.filled(sizes.cumsum() - sizes)
    for power in reversed(range(int(sizes.max() - 1).bit_length())):
        further = (place + (1 << power)).op("Min", lasts)
        place = (x >= table.op("Gather", further)).where(further, place)
    return place.into(values.astype(np.int64))


def side_by_side(matrices: Sequence[Tensor]) -> Tensor:
    return matrices[0].op("Concat", *matrices[1:], axis=1)


class Graph:
    """Collects inputs, nodes and constants."""

    def __init__(self, reserved: Sequence[str]) -> None:
        """The names of inner values keep clear of those that are ``reserved``."""
        self._inputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._taken = set(reserved)

    def _new_name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def input(self, name: str, kind: int, *shape: int) -> Tensor:
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return Tensor(self, name)

    def constant(self, value: Operand) -> Tensor:
        if isinstance(value, Tensor):
            return value
        name = self._new_name(f"constant{len(self._constants)}")
        array = np.asarray(value, object if isinstance(value, str) else None)
        self._constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name)

    def op(self, kind: str, *inputs: Operand, **attributes: object) -> Tensor:
        names = [self.constant(each).name for each in inputs]
        output = self._new_name(f"{kind}{len(self._nodes)}")
        domain = _ML if kind == "LabelEncoder" else ""
        self._nodes.append(
            helper.make_node(kind, names, [output], output, None, domain, None, **attributes)
        )
        return Tensor(self, output)

    def finished(self, prediction: Tensor, *shape: int) -> ModelProto:
        """Return the model whose output is ``prediction``."""
        name = self._new_name("prediction")
        self._nodes.append(helper.make_node("Identity", [prediction.name], [name]))
        output = helper.make_tensor_value_info(name, DOUBLE, ["rows", *shape])
        used, nodes = {name}, []  # ONNX Runtime would warn of whatever leads nowhere
        for node in reversed(self._nodes):
            if node.output[0] in used:
                used.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self._constants if constant.name in used]
        graph = helper.make_graph(nodes[::-1], "ftrl", self._inputs, [output], constants)
        return helper.make_model_gen_version(
            graph, opset_imports=_OPSETS, producer_name="ftrl", producer_version=__version__
        )
