"""Command registration, signal handling and exit statuses."""

import errno
import gc
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from elman.cli.commands import (
    annotate,
    compare,
    evaluate,
    explain,
    export,
    import_book,
    info,
    predict,
    serve,
    shares,
    train,
)
from elman.cli.console import print_note
from elman.errors import ElmanError, Message
from elman.runtime.atomic_write import make_write_error

_CLOSED_PIPE, _BAD_INPUT, _INTERRUPTED = 1, 2, 130  # as Typer gives them

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


# In the order of the help.
app.command("predict")(predict.predict)
app.command("annotate")(annotate.annotate)
app.command("shares")(shares.shares)
app.command("compare")(compare.compare)
app.command("explain")(explain.explain)
app.command("train")(train.train)
app.command("evaluate")(evaluate.evaluate)
app.command("info")(info.info)
app.command("serve")(serve.serve)
app.command("export")(export.export)
app.command("import-book")(import_book.import_book)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"elman {version('elman')}")
        raise typer.Exit


@app.callback()
def _elman(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Label names and other short strings with a character-level Elman network."""


def main() -> NoReturn:
    """Run the command line of this process, and exit."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # A stream that the shell closed is None, and `print` would send messages to the results.
        stream: Any = getattr(sys, name) or Path(os.devnull).open(mode)  # noqa: SIM115
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    # An exception unwinds, which removes a partial output; the default action would leave it.
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)  # Windows has only SIGTERM
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    # Imports make most of a short run's objects, and none of them is garbage.
    gc.set_threshold(100_000)
    try:
        sys.exit(run(sys.argv[1:]))
    finally:
        _drop_unwritten_output()
        gc.freeze()  # spares the collections at exit


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    command = typer.main.get_command(app)
    try:
        try:
            command.main(arguments, prog_name="elman")
        except SystemExit as end:
            sys.stdout.flush()
            return int(end.code or 0)
    except BrokenPipeError:
        return _CLOSED_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except ElmanError as error:
        print_note(Message("Error: ", error.message))
    except OSError as error:  # files report their own errors, which leaves the standard streams
        unwritten = error.errno in (errno.ENOSPC, errno.EFBIG) and error.filename is None
        print_note(f"Error: {make_write_error('standard output', error) if unwritten else error}")
    except MemoryError:
        print_note("Error: Out of memory. Use fewer rows, or a machine with more memory.")
    return _BAD_INPUT


def _drop_unwritten_output() -> None:
    """After a closed pipe or a full disk, Python's own last flush would complain again."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
