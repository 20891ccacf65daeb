"""Writes an ONNX graph one operator at a time."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from adastack import __version__

ML = "ai.onnx.ml"

# Fixed, so that the file does not depend on the version of the onnx package. `TreeEnsemble`, the
# one tree operator that adds in float64, came with these.
_OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10


class GraphBuilder:
    """A graph under construction, in which a tensor is known by its name.

    Declare the inputs first: they have the user's column names, and a later name that clashes gets
    a trailing underscore.
    """

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._names = {""}  # in ONNX the empty name means "no tensor"
        self._numbers = count()

    def input(self, name: str, dtype: DTypeLike, *width: int, doc: str = "") -> str:
        """Declare an input of shape (rows, *width)."""
        name = self._unused(name)
        self._inputs.append(_describe(name, dtype, width, doc))
        return name

    def output(self, name: str, tensor: str, dtype: DTypeLike, *width: int) -> None:
        """Declare `tensor`, of shape (rows, *width), as an output."""
        name = self._unused(name)
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(_describe(name, dtype, width))

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an operator with one output. An input other than a name becomes a constant."""
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(
        self, n_outputs: int, kind: str, *inputs: str | ArrayLike, **attributes: Any
    ) -> list[str]:
        """Add an operator. An attribute that is an array becomes a tensor."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [self._numbered(kind) for _ in range(n_outputs)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def cast(self, tensor: str, dtype: DTypeLike) -> str:
        return self.op("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def map_row_blocks(
        self,
        matrix: str,
        max_rows: int,
        n_outputs: int,
        function: Callable[["GraphBuilder", str], str],
    ) -> str:
        """Apply `function` to blocks of a float64 matrix's rows, and stack the results.

        A `Scan` operator runs one block at a time, so the memory of what `function` computes does
        not grow with the batch. It needs blocks of one size, so the last is padded with zeros.

        Parameters
        ----------
        matrix : shape (rows, columns).
        max_rows : the most rows in a block.
        n_outputs : the number of columns in the result.
        function : adds operators to the given graph, from a block to its (rows, n_outputs) result.
        """
        n_rows, n_columns = self.op("Shape", matrix, end=1), self.op("Shape", matrix, start=1)
        n_padded = self.op("Max", n_rows, [1])
        n_blocks = self._divide_up(n_padded, [max_rows])
        block_rows = self._divide_up(n_padded, n_blocks)
        padding = self.op("Sub", self.op("Mul", n_blocks, block_rows), n_rows)
        padded = self.op("Pad", matrix, self.op("Concat", [0, 0], padding, [0], axis=0))
        shape = self.op("Concat", n_blocks, block_rows, n_columns, axis=0)

        body = GraphBuilder()
        body._names, body._numbers = self._names, self._numbers  # names are unique across scopes
        block = self._numbered("block")
        result = function(body, block)
        block_info, result_info = (
            helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, [None, None])
            for name in (block, result)
        )
        results = self.op(
            "Scan",
            self.op("Reshape", padded, shape),
            body=helper.make_graph(
                body._nodes, "row_block", [block_info], [result_info], body._constants
            ),
            num_scan_inputs=1,
        )
        return self.op("Slice", self.op("Reshape", results, [-1, n_outputs]), [0], n_rows, [0])

    def zeros_column(self, tensor: str) -> str:
        """Float64 zeros of shape (rows, 1), with as many rows as `tensor`."""
        shape = self.op("Concat", self.op("Shape", tensor, end=1), [1], axis=0)
        return self.op("ConstantOfShape", shape, value=np.zeros(1))

    def model(self, name: str) -> onnx.ModelProto:
        """The finished model."""
        return helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="adastack",
            producer_version=__version__,
        )

    def _divide_up(self, dividend: str, divisor: str | ArrayLike) -> str:
        """Integer division of positive numbers, rounded up."""
        return self.op("Add", self.op("Div", self.op("Sub", dividend, [1]), divisor), [1])

    def _constant(self, value: ArrayLike) -> str:
        name = self._numbered("constant")
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _numbered(self, stem: str) -> str:
        return self._unused(f"{stem}_{next(self._numbers)}")

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _describe(
    name: str, dtype: DTypeLike, width: tuple[int, ...], doc: str = ""
) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *width], doc)
