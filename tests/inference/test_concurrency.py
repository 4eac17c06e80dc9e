import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

import elman
from tests.processes import run_python


@pytest.fixture(scope="module")
def texts(sample):
    """Enough distinct ones that a call starts threads of its own."""
    return [text + ending for text in sample[0] for ending in ("", "a", "er", "ski", "nen")]


@pytest.fixture
def model(tiny_model_path):
    return elman.load(tiny_model_path, threads=2)


def test_threads_share_a_classifier_from_its_first_call(model, tiny_model, texts):
    expected, steps = tiny_model.predict_proba(texts), [1, 2, 3, 50, 400] * 6
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda step: model.predict_proba(texts[::step]), steps)
    for step, result in zip(steps, results, strict=True):
        assert_array_equal(result, expected[::step])


def test_threads_fill_the_character_table_concurrently():
    """In a fresh process, where the table of characters is still blank."""
    script = """
from concurrent.futures import ThreadPoolExecutor
from elman.preprocessing.utf8 import to_utf8
from elman.preprocessing.normalization import normalize_texts

def normalize_range(first):
    texts = [chr(point) * 50 for point in range(first, first + 200)]
    result = normalize_texts(to_utf8(texts), fold=True)
    return result.tokens[: result.starts[-1]].tolist(), result.starts.tolist()

firsts = range(0, 0x800, 40)
with ThreadPoolExecutor(8) as pool:
    concurrent = list(pool.map(normalize_range, firsts))
print(concurrent == [normalize_range(first) for first in firsts])
"""
    assert run_python("-c", script) == "True\n"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
@pytest.mark.parametrize(
    "method", sorted({*multiprocessing.get_all_start_methods()} - {"forkserver"})
)
def test_child_process_gives_the_same_predictions(model, texts, method):
    expected = model.predict_proba(texts)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.predict_proba, [texts]).get(300), expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_forked_child_uses_its_parents_classifier(model, texts):
    expected, context = model.predict_proba(texts), multiprocessing.get_context("fork")
    child = context.Process(
        target=lambda: assert_array_equal(model.predict_proba(texts), expected), daemon=True
    )
    child.start()
    child.join(300)
    assert child.exitcode == 0


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_give_the_same_predictions(model, texts, clone):
    expected, other = model.predict_proba(texts), clone(model)
    assert_array_equal(other.predict_proba(texts), expected)
    assert other.scorer.threads == 2


def test_threads_must_be_positive(tiny_model_path):
    with pytest.raises(elman.ElmanError, match="at least 1"):
        elman.load(tiny_model_path, threads=0)
