"""An evaluation as a self-contained HTML page."""

import os
from collections.abc import Iterable
from pathlib import Path

from elman.analysis.evaluation import formatting
from elman.analysis.evaluation.result import Evaluation
from elman.errors import ElmanError
from elman.runtime.atomic_write import InputFile, atomic_write


def check_report_path(path: str | os.PathLike[str]) -> None:
    """Raise if the extension of `path` names a format other than HTML."""
    if Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise ElmanError(f"The report is a web page. Give a name ending in .html, not {path}.")


def write_report(
    result: Evaluation,
    path: str | os.PathLike[str],
    *,
    subject: str = "",
    footer: str = "",
    sources: Iterable[InputFile] = (),
) -> None:
    """Save the page.

    :param subject: a description of the model and the data.
    :param footer: the package version and the model's hash.
    :param sources: the input files, whose permissions limit those of the page.
    """
    check_report_path(path)
    with atomic_write(path, sources=sources) as file:
        file.write(render_report(result, subject=subject, footer=footer).encode(errors="replace"))


def render_report(result: Evaluation, *, subject: str = "", footer: str = "") -> str:
    """Render templates/report.html, with every value HTML-escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("elman.analysis.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_value=format, vars=vars, format_weight=formatting.format_weight
    )
    environment.globals.update(zip=zip, formatting=formatting)
    return (
        environment.get_template("report.html")
        .render(result=result, subject=subject, footer=footer)
        .lstrip()
    )
