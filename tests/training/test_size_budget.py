import json

import numpy as np
import pytest

import elman
from elman.training.size_budget import parse_size


@pytest.mark.parametrize(
    ("size", "expected"),
    [(5000, 5000), ("2MB", 2_000_000), (" 1.5 mb", 1_500_000), ("500k", 500_000), ("1MiB", 2**20)],
)
def test_sizes_are_parsed(size, expected):
    assert parse_size(size) == expected


@pytest.mark.parametrize("size", [0, -1, "0MB", "big", "2 MBs", "", "1,5MB", 1.5, True])
def test_invalid_sizes_are_refused(size):
    with pytest.raises(elman.ElmanError, match="max_size= must be a size"):
        parse_size(size)


@pytest.mark.parametrize(
    ("max_bytes", "options"),
    [(40_000, {}), (90_000, {"remember": True}), (120_000, {"quantise": False})],
)
def test_saved_model_fits_and_uses_its_budget(sample, tmp_path, max_bytes, options):
    model = elman.train(*sample, max_size=max_bytes, epochs=4, threads=1, **options)
    model.save(tmp_path / "model")
    assert 0.7 * max_bytes < (tmp_path / "model").stat().st_size <= max_bytes
    assert np.mean(np.array(model.predict(sample[0]).label) == sample[1]) > 0.6


def test_generous_budget_changes_no_prediction(train, words):
    texts, labels = words(ski=30, nen=30)
    models = (train(texts, labels, max_size=size) for size in (None, "1GB"))
    np.testing.assert_array_equal(*(model.predict_proba(texts) for model in models))


def test_overrides_are_kept_within_the_budget(sample):
    model = elman.train(*sample, max_size="80kB", epochs=1, settings={"units": 64}).model
    assert (
        json.loads(model.settings)["units"] == len(model.network.directions[0].state_scales) == 64
    )


def test_impossible_budgets_are_refused(sample, tiny_model):
    with pytest.raises(elman.ElmanError, match=r"is 1,000 bytes, .* needs at least \d+,\d+\."):
        elman.train(*sample, max_size=1000)
    with pytest.raises(elman.ElmanError, match="cannot shrink"):
        elman.train(*sample, max_size="1MB", base=tiny_model)
