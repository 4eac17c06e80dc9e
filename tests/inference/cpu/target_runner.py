"""What `test_other_cpus` runs in a process of its own: `python -m ... TASK TARGET DIRECTORY`.

TARGET names one of `emulation.TARGETS`, or is `-` to leave the engine as Numba sets it up.
"""

import json
import os
import sys
from pathlib import Path

import numba
import numpy as np

from tests.inference.cpu import emulation


def run_gemm(directory):
    """Run `add_product` on the saved matrices."""
    from elman.kernels.gemm import add_product
    from elman.kernels.packing import pack_panels, pad_columns

    @numba.njit(no_cfunc_wrapper=True)
    def multiply(out, out_rows, inputs, input_rows, count, panels, scales):
        add_product(out, out_rows, inputs, input_rows, count, panels, scales)

    results = {}
    for kind in ("float32", "int8"):
        case = np.load(directory / f"{kind}.npz")
        out, scales, panels = (
            pad_columns(case["out"]),
            pad_columns(case["scales"]),
            pack_panels(case["matrix"]),
        )
        arguments = out, case["out_rows"], case["inputs"], case["input_rows"], case["count"][()]
        results[f"{kind} panels"], results[f"{kind} scales"] = panels, scales
        results[f"{kind} before"] = out.copy()
        multiply(*arguments, panels, scales)
        results[kind] = out
    return results


def predict(directory):
    """Predict the saved texts with each saved model."""
    import elman

    texts, results = json.loads((directory / "texts.json").read_text()), {}
    for path in directory.glob("*.elman"):
        model = elman.load(path)
        answers = model.predict(texts, top=2, probabilities=True)
        results[path.stem], results[f"{path.stem} codes"] = answers.probabilities, answers.codes
        results[f"{path.stem} alone"] = np.concatenate(list(map(model.predict_proba, texts)))
    assert "torch" not in sys.modules
    return results


def train(directory):
    """Train both recipes on the saved rows."""
    import elman

    texts, labels, recipe_options = json.loads((directory / "rows.json").read_text())
    return {
        recipe: elman.train(texts, labels, recipe=recipe, **options).predict_proba(texts)
        for recipe, options in recipe_options.items()
    }


def main(task, name, directory):
    target = emulation.TARGETS.get(name)
    modules = emulation.emulate_target(target) if target else []
    results = {"gemm": run_gemm, "predict": predict, "train": train}[task](Path(directory))
    # Kernels that come from Numba's cache went through this when they were first compiled.
    listings = [emulation.assembly(module, target) for module in modules]
    from elman.kernels.simd import LANES

    output = os.environ["ELMAN_TEST_OUTPUT"]
    np.savez(output, lanes=LANES, modules=modules, assembly=listings, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
