"""`elman import-book`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from elman.cli.console import print_note
from elman.cli.outputs import check_output


def import_book(
    directory: Annotated[
        Path, Argument(metavar="DIR", help="The directory with model.pth and vectorizer.json.")
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ],
) -> None:
    """Make a model from a checkpoint of the book's notebook."""
    from elman.training import book_import

    check_output(output, *(str(directory / name) for name in book_import.FILES))
    classifier = book_import.import_book(directory)
    classifier.save(output)
    print_note(f"Saved {output}, with {len(classifier.classes):,} labels.")
