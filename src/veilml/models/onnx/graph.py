"""Building an ONNX graph from nested calls."""

from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from veilml.core.errors import check_limit

DOUBLE, STRING = onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING
INT64 = onnx.TensorProto.INT64
# The opset and the IR version. Only a graph that matches text needs the newer ones.
_VERSIONS, _TEXT_VERSIONS = (18, 8), (20, 9)
_MAX_BYTES = 2_000_000_000  # Protocol buffers end at 2 GiB.


class Graph:
    """A value is its name. Any other argument of `op` becomes a constant."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="veilml")
        self._numbers, self._bytes = count(), 0

    def input(self, name: str, kind: int, width: int) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        while any(name == given.name for given in self._graph.input):  # A column may be so named.
            name += "_"
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name, domain = self._name(), "ai.onnx.ml" if kind == "LabelEncoder" else ""
        self._graph.node.append(helper.make_node(kind, names, [name], domain=domain, **attributes))
        return name

    def split(self, texts: str, **attributes: Any) -> str:
        """The parts of each text, along a new last axis. The operator also gives their counts."""
        outputs = [self._name(), self._name()]
        self._graph.node.append(helper.make_node("StringSplit", [texts], outputs, **attributes))
        return outputs[0]

    def as_double(self, value: str) -> str:
        return self.op("Cast", value, to=DOUBLE)

    def sum(self, value: str, keep: bool = True) -> str:
        """Over the last axis."""
        return self.op("ReduceSum", value, [-1], keepdims=int(keep))

    def squared_norms(self, rows: str) -> str:
        return self.sum(self.op("Mul", rows, rows))

    @property
    def matches_text(self) -> bool:
        return any(node.op_type == "RegexFullMatch" for node in self._graph.node)

    def model(self) -> onnx.ModelProto:
        opset, ir_version = _TEXT_VERSIONS if self.matches_text else _VERSIONS
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)]
        return helper.make_model(
            self._graph, opset_imports=opsets, ir_version=ir_version, producer_name="veilml"
        )

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), self._name()
        self._bytes += array.nbytes
        check_limit("bytes of ONNX constants", self._bytes, _MAX_BYTES, "Use a smaller model.")
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _name(self) -> str:
        return f"__veilml_{next(self._numbers)}"
