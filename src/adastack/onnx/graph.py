"""Writes an ONNX graph one operator at a time."""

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


class Graph:
    """A graph under construction, in which a tensor is known by its name.

    Declare the inputs first: their names are the user's, and all others give way to them.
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
        """Give out `tensor`, of shape (rows, *width)."""
        name = self._unused(name)
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(_describe(name, dtype, width))

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an operator with one output. An input that is no name becomes a constant."""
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

    def model(self, name: str) -> onnx.ModelProto:
        """The finished model."""
        return helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="adastack",
            producer_version=__version__,
        )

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
