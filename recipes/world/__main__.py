"""Rebuild the bundled model from the pinned sources:  python -m recipes.world"""

import argparse
from dataclasses import replace
from pathlib import Path

import elman
from benchmarks.people import read_people_lists
from recipes.world.baseline import write_fasttext_file
from recipes.world.card import format_model_card
from recipes.world.corpus import get_default_mirror
from recipes.world.downloads import SourceError
from recipes.world.full_name_model import combine_models
from recipes.world.pipeline import Pipeline
from recipes.world.roles import compute_role_frequencies
from recipes.world.sources.records import GIVEN, SURNAME

ROOT = Path(__file__).parent.parent.parent


def write_outputs(pipeline: Pipeline, model_path: Path, card_path: Path) -> None:
    """Write the model and its card, and the baseline's training file to the build directory."""
    dataset = pipeline.dataset
    surname, given = (pipeline.build_model(role).model for role in (SURNAME, GIVEN))
    roles = compute_role_frequencies(dataset.given, dataset.surname)
    classifier = combine_models(surname, given, roles, dataset.people)
    card = format_model_card(classifier, dataset.people)
    elman.Classifier(replace(classifier.model, card=card)).save(model_path)
    card_path.write_text(card, encoding="utf-8")
    write_fasttext_file(dataset.given, dataset.surname, pipeline.directory / "fasttext-train.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-o", "--output", type=Path, default=ROOT / "src/elman/pretrained/world.elman")
    add("--card", type=Path, default=ROOT / "docs/model-card.md")
    add("--build-directory", type=Path, default=Path("build/world"), help="caches each step")
    add("--mirror", type=Path, default=get_default_mirror(), help="has OWNER/REPOSITORY copies")
    options = parser.parse_args()
    read_people_lists("test")  # the card needs them, so fail before the build
    options.build_directory.mkdir(parents=True, exist_ok=True)
    try:
        write_outputs(
            Pipeline(options.build_directory, options.mirror), options.output, options.card
        )
    except SourceError as error:
        raise SystemExit(str(error)) from error
    print(f"Wrote {options.output} and {options.card}.")


if __name__ == "__main__":
    main()
