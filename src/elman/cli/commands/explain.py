"""`elman explain`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from elman.cli import options
from elman.cli.console import format_flag, print_note, print_table, sanitize_text
from elman.errors import render_message

if TYPE_CHECKING:
    from elman.analysis.explanation import Explanation, LabelProbability

_MAX_PART_LABELS = 3
_BAR_WIDTH = 12
_MIN_BAR_SCALE = 1.0  # log-odds; a larger effect defines the scale instead


def explain(
    text: Annotated[str, Argument(metavar="TEXT", help="One text.")],
    model: options.Model = options.WORLD,
    top: options.Top = 5,
    level: options.Level = None,
    groups: options.Groups = None,
    name_format: options.NameFormat = "auto",
    as_json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Show how a name was parsed, and which parts and characters decided its label."""
    from elman.analysis.explanation import explain_text
    from elman.classifier import load

    scorer = load(model, threads=threads).scorer
    result = explain_text(
        scorer, text, level=level, groups=groups, top=top, name_format=name_format
    )
    warnings = [render_message(warning, format_flag) for warning in result.warnings]
    if as_json:
        print(json.dumps(result.to_dict() | {"warnings": warnings}, ensure_ascii=False))
    elif result.label is None:
        print(f"There is no label to explain: the status of this text is {result.status}.")
    else:
        print(sanitize_text(f"{result.text}: {_format_ranking(result.top)}"), end="\n\n")
        if result.parts and [part.text for part in result.parts] != [result.text]:
            print_table(_format_parts(result), align="<<><")
            print()
        print_table(_format_characters(result), align="<><><")
        print(
            f"\neffect: points of probability that {sanitize_text(result.label)} loses without the "
            "character; bars are in log-odds.\nso far: its probability if the text ended there."
        )
    print_note(*warnings)


def _format_ranking(ranking: "list[LabelProbability]") -> str:
    return ", ".join(f"{entry.label} {entry.probability:.1%}" for entry in ranking)


def _format_parts(result: "Explanation") -> Iterator[list[str]]:
    yield ["part", "parsed as", result.label or "", "likeliest from this part alone"]
    for part in result.parts:
        yield [
            part.text,
            "given name" if part.role == "given" else part.role,
            "" if part.support is None else f"{part.support:.1%}",
            _format_ranking(part.top[:_MAX_PART_LABELS]) or "(unknown characters)",
        ]


def _format_characters(result: "Explanation") -> Iterator[list[str]]:
    yield ["", "effect", "", "so far", "likeliest so far"]
    scale = max(_MIN_BAR_SCALE, *(abs(span.log_odds or 0) for span in result.characters))
    for span in result.characters:
        length = round(_BAR_WIDTH * (span.log_odds or 0) / scale)
        yield [
            span.text.replace(" ", "␣"),
            "" if span.effect is None else f"{100 * span.effect:+z.1f}",
            ("+" if length > 0 else "-") * abs(length),
            "" if span.belief is None else f"{span.belief:.1%}",
            "" if span.leader is None else f"{span.leader} {span.leader_probability:.1%}",
        ]
