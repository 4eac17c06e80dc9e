"""`elman.train`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from elman.classifier import Classifier, load
from elman.errors import ElmanError, Parameter
from elman.model.model import Model
from elman.preprocessing.name_columns import open_column, open_name_columns
from elman.preprocessing.vocabulary import Vocabulary
from elman.runtime.threads import resolve_thread_count
from elman.training.context import Progress, open_context, parse_device
from elman.training.dataset import prepare_dataset
from elman.training.fine_tuning.base import map_base_classes
from elman.training.fine_tuning.full_names import train_full_name_model
from elman.training.pipeline import TrainingOptions, train_text_model
from elman.training.settings import PRESETS, validate_overrides
from elman.training.size_budget import parse_size
from elman.training.summary import format_summary


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. `classifier` is the best model so far."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__(
            "Training was interrupted; this exception's `classifier` is the best so far."
        )
        self.classifier = classifier


def train(
    texts: Any,
    labels: Any,
    *,
    given: Any = None,
    weights: Any = None,
    splits: Any = None,
    hold_out: float = 0.1,
    target: str = "label",
    recipe: str = "default",
    preset: str = "default",
    max_size: int | str | None = None,
    base: Classifier | str | os.PathLike[str] | None = None,
    reads_names: bool | None = None,
    remember: bool = False,
    quantise: bool = True,
    epochs: int | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    settings: Mapping[str, float] | None = None,
) -> Classifier:
    """Train a classifier on any sequences or columns of texts and labels.

    :param labels: one label, or one list of labels, per row.
    :param given: a parallel sequence of given names; `texts` then holds surnames.
    :param weights: one sample weight per row.
    :param splits: "train", "val" or "test" per row.
    :param hold_out: the fraction of texts to validate and calibrate on, if no row is "val".
    :param target: what the labels are; it names the columns that annotating adds.
    :param recipe: "default", or "book" for the book's network and settings.
    :param preset: "default", or "fast" for a slightly less accurate model in less time.
    :param max_size: the largest size of the saved model: bytes, or a text such as "2MB".
    :param base: a default-recipe model to fine-tune: a classifier, a path or "world".
    :param reads_names: whether the texts are person names, which the model then cleans and
        screens, and parses if `base` does. The default is the value of `base`, or else False.
    :param remember: store hashed texts with their label counts, and blend those into predictions.
    :param quantise: store the default recipe as int8 rather than float32.
    :param device: "cpu", "cuda", "cuda:N" or a `torch.device`; "auto" is the CPU.
    :param progress: called at the start of each phase, and after every step.
    :param settings: overrides of the default recipe's settings, by key.
    """
    _validate_recipe(recipe, preset, max_size, settings, has_base=base is not None)
    if epochs is not None and epochs < 1:
        raise ElmanError(Parameter("epochs"), f" must be at least 1, got {epochs}.")
    if not 0 <= seed < 2**63:
        raise ElmanError(Parameter("seed"), f" must be from 0 to 2**63 - 1, got {seed}.")
    if not 0 <= hold_out < 1:
        raise ElmanError(Parameter("hold_out"), f" must be at least 0 and under 1, got {hold_out}.")
    if not (isinstance(target, str) and target.strip()):
        raise ElmanError(Parameter("target"), f" must be a name, such as 'origin'; got {target!r}.")
    overrides = validate_overrides({**({"epochs": epochs} if epochs else {}), **(settings or {})})
    max_bytes = None if max_size is None else parse_size(max_size)
    options = TrainingOptions(target, recipe, preset, overrides, quantise, remember, max_bytes)
    base_model = _load_base_model(base, recipe)
    torch_device, thread_count = parse_device(device), resolve_thread_count(threads)
    if reads_names is None:
        reads_names = base_model is not None and base_model.reads_names
    reads_full_names = bool(reads_names and base_model and base_model.full_names)
    if given is not None:
        if not reads_full_names:
            raise ElmanError(
                Parameter("given"),
                " needs a base model that parses full names. Pass ",
                Parameter("base", "world"),
                ", or put each whole name in one text.",
            )
        texts = open_name_columns(*open_column(texts), given)(slice(None))
    # Names are always folded when they are cleaned, whatever the recipe.
    empty_vocabulary = Vocabulary("", fold=recipe == "default" or bool(reads_names))
    dataset = prepare_dataset(
        texts,
        labels,
        weights,
        splits,
        base_model.vocabulary if base_model else empty_vocabulary,
        validation_fraction=hold_out,
        seed=seed,
        drop_rare_characters=recipe == "default" and not remember,
        reads_names=bool(reads_names),
    )
    with open_context(seed, torch_device, thread_count, progress) as context:
        mapped_base = None
        if base_model:
            if not reads_full_names:
                base_model = replace(base_model, reads_names=bool(reads_names), full_names=None)
            mapped_base = map_base_classes(base_model, dataset, thread_count)
        if mapped_base and reads_full_names:
            result = train_full_name_model(dataset, options, context, mapped_base)
        else:
            result = train_text_model(dataset, options, context, mapped_base)
        card = format_summary(result, dataset, base_model, context)
    classifier = Classifier(replace(result.model, card=card), threads=threads)
    if context.stop.is_set():
        raise Interrupted(classifier)
    return classifier


def _validate_recipe(
    recipe: str, preset: str, max_size: object, settings: object, *, has_base: bool
) -> None:
    if recipe not in ("default", "book"):
        raise ElmanError(f"There is no recipe {recipe!r}. Use 'default' or 'book'.")
    if preset not in PRESETS:
        raise ElmanError(f"There is no preset {preset!r}. Use 'default' or 'fast'.")
    for name, is_given in (
        ("settings", bool(settings)),
        ("preset", preset != "default"),
        ("max_size", max_size is not None),
    ):
        if is_given and recipe == "book":
            raise ElmanError(
                Parameter(name),
                " applies only to the default recipe. Remove it, or remove ",
                Parameter("recipe", "book"),
                ".",
            )
    if max_size is not None and has_base:
        raise ElmanError(
            Parameter("max_size"),
            " cannot shrink the tables that a fine-tuned model inherits. Remove it, or remove ",
            Parameter("base"),
            ".",
        )


def _load_base_model(base: Classifier | str | os.PathLike[str] | None, recipe: str) -> Model | None:
    if base is None:
        return None
    model = (base if isinstance(base, Classifier) else load(base)).model
    if "book" in (recipe, model.network.recipe):
        raise ElmanError(
            Parameter("base"), " needs the default recipe, for the new model and the base model."
        )
    return model
