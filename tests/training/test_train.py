"""What `elman.train` promises, whatever the data."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from elman import Classifier, ElmanError
from elman.model.network import Matrix
from elman.training.api import Interrupted
from elman.training.context import parse_device
from elman.training.default.branches import RnnBranch
from elman.training.default.embedding_table import EmbeddingTable
from tests.inference.cpu.reference import Reference

both_recipes = pytest.mark.parametrize("recipe", ["default", "book"])


@both_recipes
def test_a_seed_gives_the_same_bytes_whatever_the_threads(train, words, recipe, tmp_path):
    rows = words(ski=150, nen=150)
    settings = {"batch": 512, "arbiter_units": 32} if recipe == "default" else None

    def save_model(**options):
        train(*rows, recipe=recipe, remember=True, epochs=2, settings=settings, **options)
        return (tmp_path / "trained.elman").read_bytes()

    assert save_model(seed=1, threads=1) == save_model(seed=1, threads=4) != save_model(seed=2)


def test_test_rows_do_not_reach_the_model(train, words):
    (texts, labels), (others, predicted) = words(ski=60, nen=60), words(ski=20, ez=20)
    alone = train(texts, labels, remember=True)
    splits = ["train"] * 120 + ["test"] * 40
    beside = train(texts + others, labels + predicted, splits=splits, remember=True)
    assert_array_equal(beside.predict_proba(others), alone.predict_proba(others))
    assert "Accuracy on 40 test rows: 50.0%" in beside.model.card


def test_texts_are_stored_only_on_request(train, words, tmp_path):
    def save_model(count, **options):
        texts, labels = words(ski=count, nen=count)
        train(texts, labels, epochs=1, **options)
        data = (tmp_path / "trained.elman").read_bytes()
        assert not any(text.encode() in data for text in texts)
        tensors = Reference(tmp_path / "trained.elman").tensors
        # test_language_models.py checks that their table has nothing of any one text.
        growing = ("held_out.", "network.language_models.")
        return {name: part.shape for name, part in tensors.items() if not name.startswith(growing)}

    assert save_model(50) == save_model(
        200
    )  # so no other tensor is a table of the texts, hashed or not
    assert "known.entries" in save_model(50, remember=True)


def test_remembered_texts_follow_their_counts_and_others_do_not_change(train, words):
    (texts, labels), (unseen, _) = words(ski=100, nen=100), words(ski=20, nen=20)
    texts, labels = texts + ["Dubski"] * 400, labels + ["nen"] * 300 + ["ski"] * 100
    plain, remembering = train(texts, labels), train(texts, labels, remember=True)
    assert_allclose(remembering.predict_proba(" DUBSKI")[0], [0.75, 0.25], atol=0.03)
    assert_array_equal(remembering.predict_proba(unseen), plain.predict_proba(unseen))


def test_int8_probabilities_are_close_to_float32(train, sample):
    integers, floats = (train(*sample, quantise=q).predict_proba(sample[0]) for q in (True, False))
    assert 0 < np.abs(integers - floats).mean() < 0.005


def test_training_stops_early_and_keeps_its_best_epoch(train, words):
    (texts, labels), (others, predicted), seen = words(ski=60, nen=60), words(ski=20, nen=20), []
    # The validation rows contradict the others, so every epoch is worse than the one before.
    rows = texts + others, labels + predicted[::-1]
    options = {"splits": ["train"] * 120 + ["val"] * 40, "recipe": "book"}
    model = train(*rows, epochs=50, progress=seen.append, **options)
    assert seen[-1].epoch == 6
    assert [step.fraction for step in seen] == sorted(step.fraction for step in seen)
    assert_array_equal(
        model.predict_proba(texts), train(*rows, epochs=1, **options).predict_proba(texts)
    )


def test_fine_tuning_adds_classes_and_characters_and_keeps_base_accuracy(train, words):
    base = train(*words(ski=100, nen=100, son=100))
    before = base.predict_proba("Dubski")
    model = train(*words(ski=2, nen=2, ов=20), base=base, epochs=10)
    assert model.classes == ["nen", "ski", "ов"]
    assert model.model.vocabulary.characters.startswith(base.model.vocabulary.characters)
    texts, labels = words(ski=30, nen=30, ов=30)
    assert np.mean(np.array(model.predict(texts).label) == labels) > 0.95
    assert_array_equal(base.predict_proba("Dubski"), before)


def test_fine_tuning_starts_from_the_base(train, sample, tiny_model, tiny_model_path):
    """With rates of 0, a new character must not move any row of the tables."""
    zero_rates = dict.fromkeys(["dense_rate", "recurrent_rate", "step_rate", "gram_rate"], 0.0)
    texts, labels = [*sample[0], "ю"], [*sample[1], sample[1][0]]
    model = train(texts, labels, base=tiny_model_path, epochs=1, settings=zero_rates)
    same = np.array(model.predict(sample[0]).label) == tiny_model.predict(sample[0]).label
    assert same.mean() > 0.9


def test_a_base_that_is_too_narrow_for_the_kernels_is_refused(train, sample, tiny_model):
    network = tiny_model.model.network
    table, weights = network.ngram_bag.table, network.ngram_bag.weights
    ngram_bag = replace(
        network.ngram_bag,
        table=Matrix(table.values[:, :5], table.scales[:5]),
        weights=Matrix(weights.values[:5], weights.scales),
    )
    base = Classifier(replace(tiny_model.model, network=replace(network, ngram_bag=ngram_bag)))
    with pytest.raises(ElmanError, match="gram_width"):
        train(*sample, base=base)


@pytest.mark.parametrize(
    "change", [{"units": 48}, {"units": 32.0}, {"longest": 1}, {"orders": 17}, {"noise": 1}]
)
def test_sizes_that_no_model_can_have_are_refused_at_once(train, sample, change):
    with pytest.raises(ElmanError, match=f"{next(iter(change))} must be"):
        train(*sample, settings=change)


def test_long_texts_are_read_a_few_at_a_time(train, words, monkeypatch):
    characters = []

    def forward(self, texts, rows, training=None, forward=RnnBranch.forward):
        characters.append(np.diff(texts.starts)[rows].sum())
        return forward(self, texts, rows, training)

    monkeypatch.setattr(RnnBranch, "forward", forward)
    texts, labels = words(ski=80, nen=80)
    train([text * 100 for text in texts], labels, epochs=1)
    assert max(characters) < 70_000


@pytest.mark.parametrize("device", ["auto", "cpu", torch.device("cpu")])
def test_cpu_is_used_unless_cuda_is_requested(train, words, device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: True)
        assert parse_device(device) == torch.device("cpu")
    assert train(*words(ski=5, nen=5), device=device, epochs=1).classes == ["nen", "ski"]


def test_settings_are_refused_with_the_book_recipe(train, words):
    with pytest.raises(ElmanError, match="settings= applies only to the default recipe"):
        train(*words(ski=5, nen=5), recipe="book", settings={"units": 32})


@both_recipes
def test_name_model_trains_on_the_texts_that_prediction_scores(train, words, recipe):
    texts, labels = words(ski=20, nen=20)
    expected = train(texts, labels, recipe=recipe, reads_names=True)
    raw_texts = [f'"{text}"*' for text in texts] + ["NULL", "a@example.org"]
    model = train(raw_texts, [*labels, "ski", "nen"], recipe=recipe, reads_names=True)
    assert "Skipped 2 rows with a text that is not a person's name" in model.model.card
    assert_array_equal(model.predict_proba(texts), expected.predict_proba(texts))


@pytest.mark.parametrize("value", [False, True])
def test_reads_names_is_inherited_unless_given(train, words, value):
    rows = words(ski=5, nen=5)
    base = train(*rows, epochs=1, reads_names=value or None)
    assert base.model.reads_names is value
    assert train(*rows, epochs=1, base=base).model.reads_names is value
    assert train(*rows, epochs=1, base=base, reads_names=not value).model.reads_names is not value


def test_the_book_recipe_is_not_fine_tuned(train, sample, book_model):
    with pytest.raises(ElmanError, match="default recipe"):
        train(*sample, base=book_model)


@both_recipes
@pytest.mark.parametrize("epoch", [1, 3])
def test_interrupt_keeps_the_best_model_so_far(train, words, recipe, epoch, tmp_path):
    def interrupt(progress):
        if progress.epoch == epoch and progress.phase == "Training":
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted) as caught:
        train(*words(ski=60, nen=60), recipe=recipe, epochs=9, progress=interrupt)
    model = caught.value.classifier
    model.save(tmp_path / "partial.elman")
    assert ("no epoch finished" if epoch == 1 else "interrupted, kept epoch") in model.model.card
    assert model.predict("Dubski").status == ["ok"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX threads")
def test_interrupt_waits_for_the_step_that_other_threads_are_taking(train, words, monkeypatch):
    first_call, settings = threading.Lock(), {"units": 32, "batch": 512}

    def stop(progress):
        if progress.phase == "Training":
            raise KeyboardInterrupt

    def interrupt_and_apply(self, *arguments, apply_gradients=EmbeddingTable.apply_gradients):
        assert threading.current_thread() is not threading.main_thread()
        if first_call.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            threading.Event().wait(0.2)
        apply_gradients(self, *arguments)

    texts, labels = words(ski=60, nen=60)
    with pytest.raises(Interrupted) as after_a_step:
        train(texts, labels, progress=stop, settings=settings)
    monkeypatch.setattr(EmbeddingTable, "apply_gradients", interrupt_and_apply)
    with pytest.raises(Interrupted) as within_it:
        train(texts, labels, threads=4, settings=settings)
    assert_array_equal(
        *(c.value.classifier.predict_proba(texts) for c in (within_it, after_a_step))
    )


def test_second_interrupt_aborts(train, words, monkeypatch):
    def interrupt_twice(*_):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(EmbeddingTable, "apply_gradients", interrupt_twice)
    with pytest.raises(KeyboardInterrupt) as caught:
        train(*words(ski=9, nen=9))
    assert not isinstance(caught.value, Interrupted)


def test_training_runs_outside_the_main_thread(train, words):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(train, *words(ski=9, nen=9)).result().classes == ["nen", "ski"]


def get_torch_state():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
    defaults = torch.get_default_dtype(), torch.get_default_device(), torch.get_num_threads()
    seeds = torch.get_rng_state().numpy().tobytes(), np.random.get_state()[1].tobytes()
    return *modes, torch.is_autocast_enabled("cpu"), *defaults, *seeds


@contextmanager
def set_other_defaults():
    threads = torch.get_num_threads()
    torch.manual_seed(99)
    torch.set_num_threads(3)
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)


CALLERS = {
    "seed, threads and dtype": set_other_defaults,
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu"),
    "default device": lambda: torch.device("meta"),
}


@both_recipes
@pytest.mark.parametrize("caller", CALLERS)
def test_the_callers_torch_state_is_harmless_and_untouched(train, words, recipe, caller):
    texts, labels = words(ski=30, nen=30)
    expected = train(texts, labels, recipe=recipe, epochs=1).predict_proba(texts)
    with CALLERS[caller]():
        before = get_torch_state()
        model = train(texts, labels, recipe=recipe, epochs=1, threads=2)
        assert get_torch_state() == before
    assert_array_equal(model.predict_proba(texts), expected)


def test_progress_names_every_phase_and_reports_a_falling_loss(train, words):
    reports = []
    train(*words(ski=60, nen=60), settings={"arbiter_units": 32}, progress=reports.append)
    phases = ["Counting n-grams", "Counting n-grams out of fold", "Training", "Calibrating"]
    assert list(dict.fromkeys(report.phase for report in reports)) == phases
    losses = [report.loss for report in reports if report.epoch]
    assert 0 < losses[-1] < losses[0] / 2
    assert (reports[-1].accuracy, reports[-1].validation_loss < 0.3) == (1, True)
