"""Build an ONNX graph one operator at a time, without naming every value."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from elman.errors import ElmanError

FLOAT, INT32 = TensorProto.FLOAT, TensorProto.INT32
INT64, UINT64 = TensorProto.INT64, TensorProto.UINT64
_MAX_BYTES = 2_000_000_000  # protocol buffers end at 2 GiB

Shape = Sequence[int | str] | None


class Graph:
    """Values are their names. Any other operand becomes a float32, int64 or array constant."""

    def __init__(self, counter: Iterator[int] | None = None) -> None:
        self._counter = counter or itertools.count()
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []
        self._bytes = 0

    def create_subgraph(self) -> "Graph":
        """A graph for the inside of a loop. It can read this graph's values."""
        return Graph(self._counter)

    def add_input(self, element_type: int, shape: Shape = None, name: str | None = None) -> str:
        name = name or self._make_name("input")
        self._inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_output(self, value: str, shape: Shape = None, name: str | None = None) -> None:
        name = name or self._make_name("output")
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, FLOAT, shape))

    def add_constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._bytes += array.nbytes
        if self._bytes > _MAX_BYTES:
            raise ElmanError(
                "An ONNX file holds 2 GB, and this model is larger. Use a quantized model."
            )
        self._constants.append(numpy_helper.from_array(array, self._make_name("constant")))
        return self._constants[-1].name

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.add_node(1, operator, *operands, **attributes)[0]

    def add_node(
        self, output_count: int, operator: str, *operands: Any, **attributes: Any
    ) -> list[str]:
        inputs = [part if isinstance(part, str) else self.add_constant(part) for part in operands]
        outputs = [self._make_name(operator.lower()) for _ in range(output_count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def to_proto(self, name: str) -> GraphProto:
        return helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)

    def _make_name(self, prefix: str) -> str:
        return f"{prefix}_{next(self._counter)}"
