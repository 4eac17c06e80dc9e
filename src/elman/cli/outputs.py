"""Checks on an output path, made before the work that would fill it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from elman.errors import ElmanError
from elman.runtime.atomic_write import atomic_write


class _OnlyTrying(Exception):
    """Abandons a trial write."""


def check_distinct(output: str | None, *inputs: str | None) -> None:
    """Refuse an output that is one of `inputs`, under any name. "-" is standard input."""
    for name in filter(None, inputs):
        with suppress(OSError):
            source = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).stat()
            if output and Path(output).is_file() and os.path.samestat(Path(output).stat(), source):
                raise ElmanError(f"{output} is an input of this command. Choose another file name.")


def check_output(output: str, *inputs: str | None) -> None:
    """Refuse an output that cannot be written or is one of `inputs`. Nothing is changed."""
    if output == "-":
        raise ElmanError("This output cannot go to standard output. Give a file name.")
    check_distinct(output, *inputs)
    if not Path(output).is_fifo():  # a trial would end its reader's input
        with suppress(_OnlyTrying), atomic_write(output):
            raise _OnlyTrying
