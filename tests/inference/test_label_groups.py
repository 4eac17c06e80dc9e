"""The user's own grouping of labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from elman import Classifier, ElmanError
from elman.errors import InputWarning
from elman.inference.label_groups import parse_groups
from elman.inference.postprocessing import LabelLevel

ASIA = ("Chinese", "Indian", "Turkish")
GROUPS = {"italian": "Romance", " SPANISH": "romance ", "Polish": "Slavic"}


@pytest.fixture(scope="module")
def model(tiny_model):
    regions = tuple("Asia" if label in ASIA else "Europe" for label in tiny_model.classes)
    return Classifier(replace(tiny_model.model, regions=regions))


def test_probabilities_are_summed_and_omitted_labels_are_reported(model):
    classes = pd.DataFrame(model.predict_proba(["Rossi", "Wang"]), columns=model.classes)
    romance = classes.Italian + classes.Spanish
    expected = np.transpose([romance, classes.Polish, 1 - romance - classes.Polish])
    with pytest.warns(InputWarning, match=f"omits {len(model.classes) - 3} of.*group 'other'"):
        result = model.predict(["Rossi", "Wang"], groups=GROUPS, probabilities=True)
    assert result.label == [("Romance", "Slavic", "other")[index] for index in expected.argmax(1)]
    assert result.probabilities == pytest.approx(expected, abs=1e-6)


def test_files_frames_and_series_parse_as_the_mapping_does(tmp_path):
    series = pd.Series({"Italian": "Romance", "Polish": "Slavic", "Finnish": None})
    frame = series.rename_axis("Label").reset_index(name="Group")
    frame.to_csv(tmp_path / "a.csv", sep=";", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    for groups in (series, frame, pl.from_pandas(frame), *tmp_path.iterdir()):
        assert parse_groups(groups) == series.dropna().to_dict()


def test_class_overrides_its_region(model):
    groups = {"Turkish": "West", "asia": "East", "Europe": "West"}
    level = LabelLevel.resolve(model.predictor, None, groups)
    assert (level.labels, level.warnings) == (("West", "East"), ())
    assert np.array(model.classes)[level.groups == 1].tolist() == ["Chinese", "Indian"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {"Martian": "a"}}, "'Martian'"),
        ({"groups": {"Italian": "a", "italian": "b"}}, "several groups"),
        ({"groups": pd.DataFrame({"label": "Italian", "group": ["a", "b"]})}, "several groups"),
        ({"groups": {"Romance": ["Italian", "Spanish"]}}, "each label to one group"),
        ({"groups": {"": "a"}}, "no label"),
        ({"groups": {}}, "empty"),
        ({"groups": ["Italian"]}, "must be a mapping"),
        ({"groups": GROUPS, "level": "region"}, "not both"),
    ],
)
def test_invalid_groups_are_rejected(model, options, message):
    with pytest.raises(ElmanError, match=message):
        model.predict("Rossi", **options)
