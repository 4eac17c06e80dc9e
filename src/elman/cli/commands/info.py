"""`elman info`."""

import json
from typing import Annotated, Any

from typer import Option

from elman.cli import options
from elman.cli.console import print_table, sanitize_lines


def info(
    model: options.Model = options.WORLD,
    cite: Annotated[
        bool, Option("--cite", help="Print a citation and a methods sentence.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Describe a model: its hash, its labels, its prior and its card."""
    from elman.classifier import load

    provenance = load(model).scorer.provenance
    if cite:
        citation = {
            "citation": provenance.format_citation(),
            "methods": provenance.format_methods(),
        }
        if as_json:
            print(json.dumps(provenance.to_dict() | citation, ensure_ascii=False))
        else:
            print(sanitize_lines("\n\n".join(citation.values())))
        return
    description = {"model": model, **provenance.describe_model()}
    if as_json:
        print(json.dumps(description, ensure_ascii=False))
        return
    print_table(_format_summary(description), align="<<")
    print()
    regions = description["regions"] or {}
    header = ("Label", "Prior", "Region" if regions else "")
    prior = description["prior"].items()
    rows = [(label, f"{share:.2%}", regions.get(label, "")) for label, share in prior]
    print_table([header, *rows], align="<><")
    if settings := description["settings"]:
        print("\nTraining settings")
        print(sanitize_lines("\n".join(f"{key}={value}" for key, value in settings.items())))
    if card := description["card"]:
        print(f"\n{sanitize_lines(card.strip())}")


def _format_summary(description: dict[str, Any]) -> list[tuple[str, str]]:
    target = f"{description['target']}, {len(description['classes']):,} labels"
    if description["regions"]:
        target += f" in {len(set(description['regions'].values())):,} regions"
    known_texts = "none"
    if description["known_texts"]:
        is_public = description["known_texts_public"]
        source = "the bundled model's public names" if is_public else "training texts"
        known_texts = f"{source}, hashed, with label counts"
    inputs = "person names, each scored whole" if description["reads_names"] else "any short text"
    networks = [("Network", _format_network(description))]
    samples = {"rows": description["held_out_rows"]}
    if full_names := description["full_names"]:
        inputs = "full names or surnames, parsed into given names and surnames"
        networks = [
            ("Surname network", _format_network(description)),
            ("Given-name network", _format_network(full_names)),
        ]
        samples = {"surnames": samples["rows"], "full names": full_names["held_out_rows"]}
    held_out = " and ".join(f"{count:,} {unit}" for unit, count in samples.items() if count)
    return [
        ("Model", description["model"]),
        ("SHA-256", description["sha256"]),
        ("Software", f"elman {description['version']}"),
        ("Target", target),
        ("Input", inputs),
        *networks,
        ("Case", "matters" if description["case_sensitive"] else "is ignored"),
        ("Known texts", known_texts),
        ("Held out", f"{held_out}, for prediction sets and intervals" if held_out else "none"),
    ]


def _format_network(description: dict[str, Any]) -> str:
    directions = "bidirectional" if description["directions"] == 2 else "unidirectional"
    dtype = "int8" if description["quantised"] else "float32"
    hidden_size = description["hidden_units"]
    return f"{description['recipe']} recipe, {directions}, {hidden_size} units, {dtype}"
