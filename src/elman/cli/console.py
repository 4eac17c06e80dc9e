"""Command output: messages and progress on standard error, plain tables on standard output.

Nothing here reads markup, so a user's text is shown as it is.
"""

import re
import shlex
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from elman.errors import Parameter, render_message

# Control characters, line separators and overrides of the writing direction.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FLAG_NAMES = {"base": "from", "weights": "weight"}  # where they differ from the Python names


def sanitize_text(text: str) -> str:
    """Return `text` on one line, with its control characters escaped."""
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)


def sanitize_lines(text: str) -> str:
    """Like `sanitize_text`, but line breaks stay."""
    return "\n".join(map(sanitize_text, text.split("\n")))


def format_flag(parameter: Parameter) -> str:
    """Format `parameter` as a command-line option: `--encoding cp1252` or `--no-header`."""
    flag = "--" + _FLAG_NAMES.get(parameter.name, parameter.name.replace("_", "-"))
    if parameter.value is None or parameter.value is True:
        return flag
    return f"{flag} {shlex.quote(str(parameter.value))}"


def print_note(*messages: str) -> None:
    """Tell the user, on standard error. A message that cannot be shown does not stop the work."""
    with suppress(OSError):
        for message in messages:
            text = render_message(message, format_flag)
            print(sanitize_lines(text), file=sys.stderr, flush=True)


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def print_table(rows: Iterable[Sequence[str]], *, align: str) -> None:
    """Print rows in columns. `align` has one character per column: < for left, > for right."""
    cells = [[sanitize_text(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - _width(cell))
            if side == "<"
            else " " * (width - _width(cell)) + cell
            for cell, width, side in zip(row, widths, align, strict=True)
        )
        print("  ".join(padded).rstrip())


def _width(text: str) -> int:
    """Terminal cells: two for a wide character, none for a combining mark."""
    return sum(
        0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )


@contextmanager
def show_progress_bar(
    action: str, *, shown: bool = True
) -> Iterator[Callable[[float | None, str], None]]:
    """Give `update(fraction or None, detail)`. The bar needs a terminal, and leaves no trace."""
    if not (shown and sys.stderr.isatty()):
        yield lambda fraction, detail: None
        return
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeRemainingColumn,
    )

    with Progress(
        action,
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda fraction, detail: bar.update(
            task, total=None if fraction is None else 1, completed=fraction, description=detail
        )
