"""`elman export`."""

from typing import Annotated

from typer import Option

from elman.cli import options
from elman.cli.console import print_note
from elman.cli.outputs import check_output


def export(
    output: Annotated[
        str, Option("--output", "-o", metavar="M.onnx", help="Where to write the ONNX file.")
    ],
    model: options.Model = options.WORLD,
) -> None:
    """Write a model as ONNX, with its vocabulary and labels."""
    from elman.classifier import load
    from elman.export import save_onnx

    check_output(output, model)
    classifier = load(model)
    save_onnx(classifier, output, sources=[None if model == options.WORLD else model])
    print_note(
        f"Saved {output}. Prepare its inputs with elman.export.onnx_inputs; see docs/onnx.md."
    )
    if classifier.model.full_names:
        print_note(
            "The file covers surnames only, like --name-format surname: it parses no full names."
        )
