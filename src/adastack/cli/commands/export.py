"""`adastack export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import adastack
from adastack.cli.messages import InputError, show, show_json, some
from adastack.cli.options import Json, ModelPath, Trust, check_output


def export(
    model: ModelPath,
    *,
    onnx: Annotated[Path, Option(metavar="FILE", help="Where to write the ONNX model.")],
    json: Json = False,
    trust: Trust = None,
) -> None:
    """Convert a model to ONNX, to run it without Python.

    This needs the extra: pip install 'adastack[onnx]'

    \b
      adastack export model.adastack --onnx model.onnx
    """
    check_output(onnx, model)

    from adastack.atomic import atomic_write
    from adastack.cli.saved import load_model

    try:
        converted = adastack.to_onnx(load_model(model, trust).estimator)
    except (TypeError, NotImplementedError) as refusal:
        raise InputError(str(refusal)) from None
    with atomic_write(onnx) as file:
        file.write(converted.SerializeToString())
    inputs = [each.name for each in converted.graph.input]
    outputs = [each.name for each in converted.graph.output]
    if json:
        show_json({"inputs": inputs, "outputs": outputs, "output": str(onnx)})
    else:
        show("Inputs", some(inputs, 20))
        show("Outputs", some(outputs))
        show("Saved", str(onnx))
