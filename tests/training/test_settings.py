import json
import re
from pathlib import Path

import pytest

from elman.training.settings import FIELDS_BY_KEY, apply_overrides, choose_settings

MANUAL_PATH = Path(__file__).parents[2] / "docs" / "training.md"


@pytest.mark.parametrize(
    ("row_count", "length", "class_count", "expected"),
    [
        (50, 7, 2, (64, 2, 0)),
        (32_999, 7, 18, (64, 2, 0)),
        (9_000, 25, 2, (32, 2, 0)),
        (33_000, 24, 18, (32, 1, 64)),
        (100_000, 7, 2000, (32, 1, 64)),
        (33_000, 25, 18, (32, 3, 0)),
        (5_000_000, 7, 69, (32, 3, 0)),
    ],
)
def test_documented_shapes(row_count, length, class_count, expected):
    settings = choose_settings(rows=row_count, characters=row_count * length, classes=class_count)
    settings = apply_overrides(settings, {})
    assert (settings.hidden_size, settings.step_order, settings.correction_hidden_size) == expected


def test_manual_lists_every_key():
    table = MANUAL_PATH.read_text(encoding="utf-8").split("## Settings")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(FIELDS_BY_KEY)


def test_stored_settings_reproduce_the_model(train, words):
    texts, labels = words(ski=30, nen=30)
    model = train(texts, labels, preset="fast", epochs=None, settings={"noise": 0.05})
    settings = json.loads(model.model.settings)
    repeated = train(texts, labels, epochs=None, settings=settings)
    assert (settings.keys(), settings["noise"]) == (FIELDS_BY_KEY.keys(), 0.05)
    assert (repeated.predict_proba(texts) == model.predict_proba(texts)).all()
