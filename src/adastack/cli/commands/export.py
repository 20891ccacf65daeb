"""`adastack export`."""

from pathlib import Path

import click

import adastack
from adastack.cli.arguments import options, paths
from adastack.cli.messages import InputError, note, quote, show, show_json, some


@click.command(no_args_is_help=True)
@options.model_argument
@click.option("--onnx", type=options.FILE, metavar="FILE", required=True, help="Where to write it.")
@options.interval_option
@options.json_option
@options.trust_option
@options.any_version_option
def export(
    model: Path,
    onnx: Path,
    interval: float | None,
    json: bool,
    trust: tuple[str, ...],
    any_version: bool,
) -> None:
    """Convert a model to ONNX, to run it without Python.

    This needs the onnx extra. In a clone of adastack: pip install ".[onnx]"

    \b
      adastack export model.adastack --onnx model.onnx
    """
    if str(onnx) == "-":
        raise click.UsageError("--onnx must name a file.")
    paths.check_output(onnx, model)
    paths.check_not_table(onnx, "--onnx")

    from adastack._utils.atomic import atomic_write
    from adastack.cli.prediction.saved import load_model

    saved = load_model(model, trust, any_version)
    if interval:
        saved.require_intervals()
    try:
        converted = adastack.to_onnx(saved.estimator, coverage=interval)
    except TypeError as refusal:
        raise InputError(str(refusal)) from None
    with atomic_write(onnx) as file:
        file.write(converted.SerializeToString())
    if saved.exposure is not None:
        note(f"The outputs are rates: for totals, multiply them by {quote(saved.exposure)}.")
    inputs = [each.name for each in converted.graph.input]
    outputs = [each.name for each in converted.graph.output]
    if json:
        show_json({"inputs": inputs, "outputs": outputs, "output": str(onnx)})
    else:
        show("Inputs", some(inputs, 20))
        show("Outputs", some(outputs))
        show("Saved", str(onnx))
