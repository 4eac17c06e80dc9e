"""Link one compiled kernel and its arguments into an AArch64 program, and run it in QEMU."""

import re
import subprocess

import numpy as np

from tests.inference.cpu import emulation

LINKER, EMULATOR = "aarch64-linux-gnu-ld", "qemu-aarch64"
_START = """
.globl _start
_start: bl run
        mov x0, #1
        ldr x1, =argument0
        ldr x2, ={size}
        mov x8, #64     // write
        svc #0
        mov x0, #0
        mov x8, #93     // exit
        svc #0
"""


def run_kernel(text, target, arguments, directory):
    """`text` is the kernel's LLVM module. Returns the first argument, as the kernel left it."""
    name = re.search(r'define i32 (@"_ZN\S*multiply\S*")\(', text)[1]
    # Numba's convention: a result, an exception, then each array's fields one by one.
    values = ["ptr @result", "ptr @exception"]
    lines = ["@result = global i64 0", "@exception = global i64 0"]
    for number, value in enumerate(arguments):
        if not isinstance(value, np.ndarray):
            values.append(f"i64 {value}")
            continue
        data = "".join(f"\\{byte:02x}" for byte in value.tobytes())
        lines.append(f'@argument{number} = global [{value.nbytes} x i8] c"{data}", align 64')
        values += ["ptr null", "ptr null", f"i64 {value.size}", f"i64 {value.itemsize}"]
        values += [f"ptr @argument{number}", *(f"i64 {n}" for n in value.shape + value.strides)]
    lines.append(f"define void @run() {{\n call i32 {name}({', '.join(values)})\n ret void\n}}")
    for counter in ("NRT_incref", "NRT_decref"):
        text = re.sub(rf'declare (void @"{counter}"\(.*\)).*', r"define \1 { ret void }", text)
    module, machine = emulation.optimize_module("\n".join([text, *lines]), target)
    (directory / "kernel.o").write_bytes(machine.emit_object(module))
    (directory / "start.s").write_text(_START.format(size=arguments[0].nbytes))
    subprocess.run(["aarch64-linux-gnu-as", "start.s", "-o", "start.o"], cwd=directory, check=True)
    subprocess.run([LINKER, "start.o", "kernel.o", "-o", "program"], cwd=directory, check=True)
    command = [EMULATOR, "-cpu", target.cpu, "program"]
    output = subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE).stdout
    return np.frombuffer(output, arguments[0].dtype).reshape(arguments[0].shape)
