"""Compile the kernels as another CPU would, and run them here.

`emulate_target` gives the package that CPU's features, so it uses that CPU's widths and opcodes.
Each intrinsic then gets a body in plain LLVM IR, written from the instruction's definition. The
modules as they were before that are kept, for `assembly` to compile for the real CPU.
"""

import importlib
import re
from typing import NamedTuple
from unittest import mock

import llvmlite.binding as llvm
import numba
from numba.core.registry import cpu_target


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    lanes: int
    floats: str  # patterns for the instruction in the inner loop of each micro-kernel
    integers: str


_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
_AVX2 = "+avx,+avx2,+fma"
_AVX512 = f"{_AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"
_YMM, _ZMM, _NEON = r"vfmadd\w+ps.*ymm", r"vfmadd\w+ps.*zmm", r"fmla.*\.4s"
TARGETS = {
    "sse2": Target(_X86, "x86-64", "", 4, "mulps", "pmullw|pmaddwd"),
    "avx2": Target(_X86, "haswell", _AVX2, 8, _YMM, "vpmaddubsw.*ymm"),
    "avx-vnni": Target(_X86, "alderlake", f"{_AVX2},+avxvnni", 8, _YMM, "{vex}.*vpdpbusd.*ymm"),
    "avx512": Target(_X86, "skylake-avx512", _AVX512, 16, _ZMM, "vpmaddubsw.*zmm"),
    "avx512-vnni": Target(_X86, "cascadelake", f"{_AVX512},+avx512vnni", 16, _ZMM, "vpdpbusd.*zmm"),
    "neon": Target(_ARM, "cortex-a72", "+neon,+fp-armv8", 4, _NEON, "sm(ull|lal)"),
    # These two have the features that LLVM lists on such machines: "dotprod" is not among them.
    "neon-dotprod": Target(_ARM, "neoverse-n1", "+neon,+fp-armv8", 4, _NEON, "sdot"),
    "apple": Target("arm64-apple-darwin", "apple-m1", "", 4, "fmla", "sdot"),
}

_DECLARATION = re.compile(r'declare (<.*?>) @"llvm\.((?:x86|aarch64)\.[\w.]+)"\((.*)\).*')
_INTRINSIC = re.compile(r'@"llvm\.((?:x86|aarch64)\.)')


def _define(declaration):
    """All these instructions multiply narrow lanes, and add neighbours into wider lanes."""
    result, name, arguments = declaration.groups()
    kinds = re.findall(r"<\d+ x i\d+>", arguments)
    lanes, count = (int(kind[1:].split()[0]) for kind in (result, kinds[-1]))
    group = count // lanes
    unsigned_first = "pdpbusd" in name or ".pmadd.ub" in name or "pmaddubs" in name
    wide, sums = f"<{count} x i32>", f"<{lanes} x i32>"
    names = ("%start", "%a", "%b")[-len(kinds) :]
    lines = [
        f"%x = {'zext' if unsigned_first else 'sext'} {kinds[-2]} %a to {wide}",
        f"%y = sext {kinds[-1]} %b to {wide}",
        f"%products = mul {wide} %x, %y",
        f"%s0 = bitcast {sums} {'%start' if len(kinds) == 3 else 'zeroinitializer'} to {sums}",
    ]
    for k in range(group):
        picks = ", ".join(f"i32 {lane}" for lane in range(k, count, group))
        lines.append(f"%p{k} = shufflevector {wide} %products, {wide} undef, {sums} <{picks}>")
        lines.append(f"%s{k + 1} = add {sums} %s{k}, %p{k}")
    value = f"%s{group}"
    if result != sums:  # 16-bit results saturate
        for step, test, bound in (("low", "slt", -32768), ("high", "sgt", 32767)):
            bounds = "<" + ", ".join([f"i32 {bound}"] * lanes) + ">"
            lines.append(f"%is.{step} = icmp {test} {sums} {value}, {bounds}")
            lines.append(
                f"%{step} = select <{lanes} x i1> %is.{step}, {sums} {bounds}, {sums} {value}"
            )
            value = f"%{step}"
        lines.append(f"%narrow = trunc {sums} {value} to {result}")
        value = "%narrow"
    parameters = ", ".join(map(" ".join, zip(kinds, names, strict=True)))
    head = f'define internal {result} @"llvm.{name}"({parameters}) alwaysinline {{'
    return "\n".join([head, *lines, f"ret {result} {value}", "}"])


def emulate_target(target):
    """Call before anything imports the engine. Returns the list that will hold the modules."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    cpu_target.target_context.codegen()  # Numba itself must still compile for this machine
    with (
        mock.patch.multiple(numba.config, CPU_NAME=target.cpu, CPU_FEATURES=target.features),
        mock.patch.object(llvm, "get_process_triple", return_value=target.triple),
    ):
        vectors = importlib.import_module("elman.kernels.simd")
    assert target.lanes == vectors.LANES
    modules, parse = [], llvm.parse_assembly

    def parse_emulated(text, *rest):
        if f"<{target.lanes} x float>" in text:
            modules.append(text)
        return parse(_INTRINSIC.sub(r'@"emulated.\1', _DECLARATION.sub(_define, text)), *rest)

    llvm.parse_assembly = parse_emulated
    return modules


def optimize_module(text, target):
    """The module, and the machine that can emit it."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    machine = llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, codemodel="default"
    )
    module = llvm.module.parse_assembly(text)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    return module, machine


def assembly(text, target):
    """LLVM ends the process if the CPU lacks an instruction that the module needs."""
    module, machine = optimize_module(text, target)
    return machine.emit_assembly(module)
