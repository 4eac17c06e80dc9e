"""`elman predict`."""

import codecs
import io
import json
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from typer import Argument, Context, Option

from elman.cli import options
from elman.cli.console import print_note, print_table, sanitize_text
from elman.cli.prediction_options import read_prediction_options
from elman.errors import ElmanError
from elman.limits import MAX_ROW_BYTES

_BLOCK_BYTES = 65_536
_MAX_BATCH_CELLS = 500_000  # limit for the labels held as Python objects at one time


def predict(
    context: Context,
    texts: Annotated[
        list[str] | None,
        Argument(metavar="TEXT", help="Without any, each line of standard input is one."),
    ] = None,
    model: options.Model = options.WORLD,
    top: options.Top = 1,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines.")] = False,
    level: options.Level = None,
    groups: options.Groups = None,
    prior: options.Prior = None,
    coverage: options.Coverage = None,
    min_probability: options.MinProbability = 0.0,
    name_format: options.NameFormat = "auto",
    given: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Given names, once for each TEXT, which is then a surname."),
    ] = None,
    details: options.Details = False,
    encoding: Annotated[
        str, Option(metavar="NAME", help="The encoding of standard input.")
    ] = "utf-8",
    threads: options.Threads = None,
) -> None:
    """Label texts, one line of output for each."""
    from elman.classifier import load
    from elman.inference.input_warnings import get_status_warnings
    from elman.inference.scoring import is_auto_prior
    from elman.runtime.batching import split_batches

    arguments = [] if texts is None or texts == ["-"] else texts
    if given and len(given) != len(arguments):
        raise ElmanError(
            f"Got {len(given):,} --given for {len(arguments):,} TEXT arguments. Pass one per "
            "surname, or for a table, use `elman annotate --given COLUMN`."
        )
    if len(arguments) == 1 and "." in arguments[0] and os.access(arguments[0], os.F_OK):
        print_note(f"{arguments[0]!r} is read as a text. To label that file, use `elman annotate`.")
    scorer = load(model, threads=threads).scorer
    prediction_options = read_prediction_options(context.params)
    blocks: Iterable[list[str]] = [arguments] if arguments else _read_input_lines(encoding)
    if is_auto_prior(prediction_options["prior"]):
        from elman.analysis.annotator import create_auto_prior_job

        if not arguments:
            blocks = _ReplayedLines(blocks)
        batches = ([lines, given] if given else [lines] for lines in blocks)
        job = create_auto_prior_job(scorer, batches, prediction_options, has_given=bool(given))
    else:
        job = scorer.create_job(**prediction_options)
    print_note(*job.warnings)
    status_counts: Counter[str] = Counter()
    class_count = len(scorer.predictor.classes)
    batch_size = _MAX_BATCH_CELLS // (min(top, class_count) if coverage is None else class_count)
    for lines in blocks:
        for rows in split_batches(len(lines), batch_size):
            result = job.predict(lines[rows], given[rows] if given else None)
            status_counts.update(result.status_counts())
            records = result.to_records(lines[rows], ranked=top > 1)
            if as_json:
                print("\n".join(map(json.JSONEncoder(ensure_ascii=False).encode, records)))
            else:
                _print_records(records, is_aligned=bool(arguments) and sys.stdout.isatty())
        sys.stdout.flush()
    print_note(*get_status_warnings(status_counts))


def _print_records(records: Iterable[dict[str, Any]], *, is_aligned: bool) -> None:
    rows = [_format_cells(record) for record in records]
    if is_aligned:
        width = max(map(len, rows))
        print_table([row + [""] * (width - len(row)) for row in rows], align="<" * width)
    else:
        print("\n".join("\t".join(map(sanitize_text, row)) for row in rows))


def _format_cells(record: dict[str, Any]) -> list[str]:
    cells = [record["text"]]
    for candidate in record.get("top") or [record]:
        cells.append(candidate["label"] or f"({record['status']})")
        cells.append("" if candidate["probability"] is None else f"{candidate['probability']:.3f}")
    if record.get("set"):
        cells.append("{" + ", ".join(record["set"]) + "}")
    if record.get("surname") or record.get("given"):
        cells += [f"{key}={record[key] or ''}" for key in ("given", "surname")]
        cells.append(f"known={json.dumps(bool(record['known']))}")
    return cells


class _ReplayedLines:
    """Blocks of lines for several passes. Each is stored as one string, to save memory."""

    def __init__(self, blocks: Iterable[list[str]]) -> None:
        self._blocks = ["\n".join(lines) for lines in blocks if lines]

    def __iter__(self) -> Iterator[list[str]]:
        return (block.split("\n") for block in self._blocks)


def _read_input_lines(encoding: str) -> Iterator[list[str]]:
    """Yield the complete lines of standard input as soon as they arrive."""
    try:
        "".encode(encoding)
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except (LookupError, ValueError) as error:
        raise ElmanError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from error
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(), translate=True)
    if sys.stdin.isatty():
        print_note("Type one text per line. Ctrl-C ends.")
    line_count, remainder, has_data = 0, "", True
    while has_data:
        block = os.read(sys.stdin.fileno(), _BLOCK_BYTES)
        has_data = bool(block)
        try:
            *lines, remainder = (remainder + decoder.decode(block, final=not has_data)).split("\n")
        except UnicodeError as error:
            line = line_count + 1 + block[: getattr(error, "start", 0)].count(b"\n")
            raise ElmanError(
                f"Line {line:,} of standard input is not {encoding} text. "
                "Pass --encoding, or use `elman annotate -`, which detects it."
            ) from error
        if len(remainder) > MAX_ROW_BYTES:
            raise ElmanError(
                f"Line {line_count + 1:,} of standard input exceeds {MAX_ROW_BYTES:,} bytes. "
                "Give one text per line."
            )
        line_count += len(lines)
        yield [*lines, remainder] if remainder and not has_data else lines
