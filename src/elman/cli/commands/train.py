"""`elman train`."""

import itertools
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from elman.cli import options
from elman.cli.console import print_note, sanitize_lines, show_progress_bar
from elman.cli.outputs import check_output
from elman.errors import ElmanError, require_extra

if TYPE_CHECKING:
    from elman.tables.labelled import LabelledRows
    from elman.training.context import Progress


def train(
    file: options.File,
    output: Annotated[
        str, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ],
    column: options.Column = None,
    given: options.Given = None,
    label: options.Label = None,
    weight: options.Weight = None,
    recipe: Annotated[
        str, Option(metavar="default|book", help="book is the book's network and settings.")
    ] = "default",
    preset: Annotated[
        str, Option(metavar="fast|default", help="fast trades a little accuracy for time.")
    ] = "default",
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="The largest size of the model file, such as 2MB.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="Override a setting, such as units=64. Repeatable."
        ),
    ] = None,
    base: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Fine-tune this model, such as world.")
    ] = None,
    reads_names: Annotated[
        bool | None,
        Option(
            "--reads-names/--no-reads-names",
            help="The texts are person names: clean them, and skip what is not a name.  "
            "[default: as the --from model, else no]",
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Passes over the rows.  [default: set by the row count]"),
    ] = None,
    remember: Annotated[
        bool,
        Option("--remember", help="Store hashed training texts, and blend in their label counts."),
    ] = False,
    float32: Annotated[
        bool, Option("--float32", help="Keep float32 weights rather than 8-bit integers.")
    ] = False,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    device: Annotated[
        str, Option(metavar="NAME", help="cpu, cuda or cuda:N; auto is cpu.")
    ] = "auto",
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    no_header: options.NoHeader = False,
    header_row: options.HeaderRow = None,
    separator: options.Separator = None,
    threads: options.Threads = None,
) -> None:
    """Train a model on a table of labelled texts, or a fastText file.

    A split column (train, val, test) is obeyed; otherwise some texts are held out for validation.
    Ctrl-C or SIGTERM saves the best model so far, under a new name if MODEL exists.
    """
    require_extra("train", "torch")
    from elman.classifier import load
    from elman.model.serialization import save_model
    from elman.tables import open_table
    from elman.tables.labelled import LabelledTable

    check_output(output, file)
    settings = dict(map(_parse_assignment, assignments or []))
    base_classifier = None if base is None else load(base)
    with open_table(
        file,
        expected_columns=[column, given, label, weight],
        sheet=sheet,
        encoding=encoding,
        no_header=no_header,
        header_row=header_row,
        separator=separator,
    ) as table:
        labelled = LabelledTable(
            table,
            column=column,
            label=label,
            weight=weight,
            given=given,
            reads_names=bool(
                base_classifier and base_classifier.model.full_names and reads_names is not False
            ),
        )
        print_note(*table.notes)
        if labelled.has_splits:
            print_note("Following the split column.")
        with show_progress_bar("Reading") as update:
            columns = _concatenate_batches(list(labelled.iterate_batches(update)))

    from elman.training import api  # PyTorch is slow to import, so a bad table is refused first

    interruption = None
    try:
        with _defer_termination() as signal_numbers, show_progress_bar("") as update:
            reporter = _ProgressReporter(update, signal_numbers)
            classifier = api.train(
                **columns,
                target=labelled.target,
                recipe=recipe,
                preset=preset,
                max_size=max_size,
                settings=settings,
                base=base_classifier,
                reads_names=reads_names,
                remember=remember,
                quantise=not float32,
                epochs=epochs,
                seed=seed,
                device=device,
                threads=threads,
                progress=reporter,
            )
    except api.Interrupted as error:
        classifier, interruption = error.classifier, error
    keeps_output = interruption is not None and Path(output).is_file()
    if keeps_output and reporter.max_epoch <= 1:
        print_note(f"Interrupted before the first epoch ended, so {output} is unchanged.")
    else:
        path = _find_unused_path(Path(output)) if keeps_output else output
        save_model(classifier.model, path, sources=table.file_statuses)
        print_note(
            f"Interrupted. Saved the best model so far as {path}."
            if interruption
            else f"Saved {path}."
        )
        if keeps_output:
            print_note(f"{output} is unchanged.")
        print(sanitize_lines(classifier.model.card))
    if signal_numbers:
        sys.exit(128 + signal_numbers[0])
    if interruption:
        raise interruption


@contextmanager
def _defer_termination() -> Iterator[list[int]]:
    """Record the first SIGTERM or SIGHUP in the yielded list. A second one acts as usual."""
    received: list[int] = []
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handlers = {
        number: handler
        for number in numbers
        if is_main_thread and (handler := signal.getsignal(number)) not in (signal.SIG_IGN, None)
    }

    def record_signal(number: int, _: object) -> None:
        signal.signal(number, handlers[number])
        received.append(number)

    for number in handlers:
        signal.signal(number, record_signal)
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _find_unused_path(output: Path) -> Path:
    """For `m.elman`: `m.interrupted.elman`, or else `m.interrupted-2.elman` and so on."""
    tags = itertools.chain(["interrupted"], (f"interrupted-{n}" for n in itertools.count(2)))
    paths = (output.with_name(f"{output.stem}.{tag}{output.suffix}") for tag in tags)
    return next(path for path in paths if not path.exists())


def _parse_assignment(assignment: str) -> tuple[str, float]:
    key, _, value = assignment.partition("=")
    for number_type in (int, float):
        with suppress(ValueError):
            return key.strip(), number_type(value)
    raise ElmanError(f"--set takes KEY=NUMBER, such as units=64; got {assignment!r}.")


def _concatenate_batches(batches: list["LabelledRows"]) -> dict[str, Any]:
    """Return the columns of `batches` as arguments of `elman.train`."""
    import numpy as np
    import pyarrow as pa

    texts, labels, weights, splits, given, label_lists = zip(*batches, strict=True)
    return {
        "texts": pa.chunked_array(texts),
        "labels": pa.chunked_array(labels if label_lists[0] is None else label_lists),
        "weights": None if weights[0] is None else np.concatenate(weights),
        "splits": None if splits[0] is None else pa.chunked_array(splits),
        "given": None if given[0] is None else pa.chunked_array(given),
    }


class _ProgressReporter:
    """Updates the progress bar or, without a terminal, prints a line per phase and epoch.

    It stops training once `signal_numbers` has an entry.
    """

    def __init__(
        self, update: Callable[[float | None, str], None], signal_numbers: list[int]
    ) -> None:
        self._update, self._signal_numbers = update, signal_numbers
        self._phase, self._fraction, self._epoch, self.max_epoch = "", 0.0, 0, 0

    def __call__(self, progress: "Progress") -> None:
        is_new = (progress.phase, progress.epoch) != (self._phase, self._epoch)
        is_step = progress.fraction != self._fraction
        self._phase, self._fraction, self._epoch = progress.phase, progress.fraction, progress.epoch
        self.max_epoch = max(self.max_epoch, progress.epoch)
        if self._signal_numbers:
            raise KeyboardInterrupt
        detail = progress.phase
        if is_step:
            detail += f", epoch {progress.epoch} of {progress.epochs}"
        if progress.loss is not None:
            detail += f"; loss {progress.loss:.3f}"
        if progress.accuracy is not None:
            detail += f"; validation loss {progress.validation_loss:.3f}"
            detail += f", accuracy {progress.accuracy:.1%}"
        if is_new and not sys.stderr.isatty():
            print_note(f"{detail}.")
        self._update(progress.fraction if is_step else None, detail)
