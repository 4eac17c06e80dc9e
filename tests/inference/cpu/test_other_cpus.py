"""The kernels as other CPUs get them: other widths, other instructions, and with bounds checks."""

import json
import re
import shutil
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elman
from elman.kernels.simd import FEATURES
from tests.inference.cpu import arm_program, emulation, networks
from tests.inference.cpu.emulation import TARGETS
from tests.inference.cpu.reference import Reference
from tests.processes import ROOT, get_numba_cache_directory, run_python

KINDS = ("float32", "int8")
TEXTS = networks.make_hard_texts(100)
CHECKED = {"NUMBA_BOUNDSCHECK": 1}
SETUPS = {
    "generic": ("-", 4, {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}),
    "avx2": ("-", 8, {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": TARGETS["avx2"].features}),
    "checked": ("-", None, CHECKED),
    "avx512-checked": ("avx512", 16, CHECKED),
    "avx512-vnni": ("avx512-vnni", 16, {}),
    "neon-dotprod": ("neon-dotprod", 4, {}),
}


def run_on_target(task, target, directory, setup="gemm", **environment):
    output = directory / f"{task}-{target}-{setup}.npz"
    if target != "-":
        setup += f"-{zlib.crc32(Path(emulation.__file__).read_bytes()):08x}"
    environment |= {
        "ELMAN_TEST_OUTPUT": output,
        "NUMBA_CACHE_DIR": get_numba_cache_directory(setup),
    }
    try:
        run_python(
            "-m", "tests.inference.cpu.target_runner", task, target, directory, **environment
        )
    except AssertionError:
        # Only kernels that miss the cache are compiled for the real CPU; a rerun must fail too.
        shutil.rmtree(get_numba_cache_directory(setup), ignore_errors=True)
        raise
    with np.load(output) as results:
        return dict(results)


@cache
def make_gemm_case(kind):
    """Scattered rows and a partial row group. The first columns fill int16 to its limit."""
    random, depth, columns = np.random.default_rng(0), 96 if kind == "int8" else 37, 70
    matrix, inputs = random.normal(size=(depth, columns)), random.normal(size=(20, depth))
    if kind == "int8":
        matrix, inputs = (
            random.integers(-16, 17, matrix.shape),
            random.integers(0, 128, inputs.shape),
        )
        matrix[:, 0] = np.tile([127, 127, -127, -127, 4, 0, -4, 0] + [0] * 24, 3)
        matrix[:, 1] = np.tile([127] * 4 + [2] * 4 + [0] * 24, 3)
        matrix[:, 2], inputs[::2] = -matrix[:, 1], 127
    return {
        "out": random.normal(size=(25, columns)).astype(np.float32),
        "out_rows": random.permutation(25),
        "inputs": inputs.astype(kind),
        "input_rows": random.integers(20, size=25),
        "count": 19,
        "matrix": matrix.astype(kind),
        "scales": random.uniform(0.5, 2, (1, columns)).astype(np.float32),
    }


def check_product(kind, out):
    case = make_gemm_case(kind)
    rows, expected = slice(case["count"]), case["out"].copy()
    product = case["inputs"][case["input_rows"][rows]].astype(np.float64) @ case["matrix"]
    expected[case["out_rows"][rows]] += product.astype(np.float32) * case["scales"]
    assert_allclose(out[:, : expected.shape[1]], expected, rtol=0, atol=2e-5 * (kind == "float32"))


@pytest.fixture(scope="module")
def run_gemm_on(tmp_path_factory):
    directory = tmp_path_factory.mktemp("gemm")
    for kind in KINDS:
        np.savez(directory / kind, **make_gemm_case(kind))
    return cache(lambda name: run_on_target("gemm", name, directory))


@pytest.mark.parametrize("name", TARGETS)
def test_gemm_multiplies_and_uses_the_cpus_instructions(name, run_gemm_on):
    results, target = run_gemm_on(name), TARGETS[name]
    for kind, listing, instruction in zip(
        KINDS, results["assembly"], (target.floats, target.integers), strict=True
    ):
        check_product(kind, results[kind])
        assert len(re.findall(instruction, listing)) >= 8


@pytest.mark.skipif(
    not (shutil.which(arm_program.LINKER) and shutil.which(arm_program.EMULATOR)),
    reason="needs the packages binutils-aarch64-linux-gnu and qemu-user",
)
@pytest.mark.parametrize("name", ["neon", "neon-dotprod"])
def test_gemm_as_arm_machine_code(name, run_gemm_on, tmp_path):
    results = run_gemm_on(name)
    for kind, module in zip(KINDS, results["modules"], strict=True):
        case = make_gemm_case(kind)
        arguments = [
            results[f"{kind} before"],
            case["out_rows"],
            case["inputs"],
            case["input_rows"],
        ]
        arguments += [case["count"], results[f"{kind} panels"], results[f"{kind} scales"]]
        check_product(kind, arm_program.run_kernel(module, TARGETS[name], arguments, tmp_path))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A directory of models and texts, and each model's documented answers."""
    directory = tmp_path_factory.mktemp("elsewhere")
    networks.make_book_pair(33, 17)[1].save(directory / "odd.elman")
    networks.make_book_pair(1, 2)[1].save(directory / "least.elman")
    networks.make_quantized_classifier(96, 37).save(directory / "integer.elman")
    floats = networks.make_default_module(64, 33).export(networks.BLEND)
    networks.make_classifier(floats).save(directory / "float.elman")
    shutil.copy(ROOT / "tests" / "data" / "format5_known.elman", directory)
    texts = [*TEXTS, "Kowalski", "Rossi", "Virtanen", "", "🙂", "a" * 1001]
    (directory / "texts.json").write_text(json.dumps(texts))
    expected = {}
    for path in directory.glob("*.elman"):
        scored = np.array(elman.load(path).predict(texts).status) == "ok"
        expected[path.stem] = np.where(
            scored[:, None], Reference(path).probabilities(texts), np.nan
        )
    return directory, expected


@pytest.mark.parametrize("setup", SETUPS)
def test_whole_engine(setup, saved):
    if setup == "avx2" and "avx2" not in FEATURES:
        pytest.skip("this CPU lacks AVX2")
    (directory, expected), (target, lanes, environment) = saved, SETUPS[setup]
    results = run_on_target("predict", target, directory, setup, **environment)
    assert lanes in (None, results["lanes"])
    for name, probabilities in expected.items():
        assert_allclose(results[name], probabilities, atol=1e-4, err_msg=name)
        assert_array_equal(results[f"{name} alone"], results[name])
        order = np.argsort(-results[name], axis=1, kind="stable")[:, :2]
        assert_array_equal(results[f"{name} codes"], np.where(results[name][:, :2] >= 0, order, -1))


def test_training_on_the_widest_vectors_with_bounds_checks(sample, tmp_path):
    texts, labels = [*sample[0][:60], "ab" * 500, "a"], [*sample[1][:60], *sample[1][:2]]
    sizes = {"units": 32, "step_buckets": 64, "gram_buckets": 256, "batch": 31}
    options = {"epochs": 1, "threads": 1, "quantise": False, "device": "cpu"}
    recipe_options = {"default": options | {"settings": sizes}, "book": options}
    (tmp_path / "rows.json").write_text(json.dumps([texts, labels, recipe_options]))
    results = run_on_target("train", "avx512", tmp_path, "avx512-checked", **CHECKED)
    for recipe, options in recipe_options.items():
        here = elman.train(texts, labels, recipe=recipe, **options).predict_proba(texts)
        assert_allclose(results[recipe], here, atol=5e-3)
