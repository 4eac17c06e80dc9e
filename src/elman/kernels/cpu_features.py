"""The instruction-set features of Numba's target CPU."""

import llvmlite.binding as llvm
from numba import config
from numba.core.codegen import get_host_cpu_features, initialize_llvm

_BYTE_PRODUCTS = """
define <4 x i32> @sum_of_squares(<4 x i32> %sums, <16 x i8> %bytes) {
  %wide = sext <16 x i8> %bytes to <16 x i32>
  %squares = mul <16 x i32> %wide, %wide
  %result = call <4 x i32> @llvm.vector.partial.reduce.add(<4 x i32> %sums, <16 x i32> %squares)
  ret <4 x i32> %result
}
"""


def get_cpu_features() -> frozenset[str]:
    """Return LLVM's names for the features, such as "avx2"."""
    feature_list = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    features = {name[1:] for name in feature_list.split(",") if name.startswith("+")}
    triple = llvm.get_process_triple()
    if triple.startswith(("aarch64", "arm64")):
        # LLVM's list lacks "dotprod" on Linux and is empty on macOS, but LLVM infers it from
        # the CPU name. So test whether it emits the instruction.
        initialize_llvm()
        cpu = llvm.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
        machine = llvm.Target.from_triple(triple).create_target_machine(cpu, feature_list)
        features.add("neon")
        if "sdot" in machine.emit_assembly(llvm.parse_assembly(_BYTE_PRODUCTS)):
            features.add("dotprod")
    return frozenset(features)
