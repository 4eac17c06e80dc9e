"""Every form of a prior is parsed and matched to the model's labels in the same way."""

import io
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import elman
from elman.inference.postprocessing import Postprocessor
from elman.inference.priors import match_prior, read_prior

TYPED_PRIOR = "Label,Share\nitalian,90%\n\n,\n SPANISH ,10 %\n"


@pytest.fixture(scope="module")
def model():
    return elman.load().model


def compute_factors(model, shares):
    return np.array([shares.get(label, 1e-6) for label in model.classes]) / model.prior


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("Label").Share,
        lambda frame: dict(frame.to_numpy().tolist()),
        lambda frame: frame.rename(columns={"Share": "count"}),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        pa.Table.from_pandas,
        lambda frame: dd.from_pandas(frame, 2),
    ],
)
def test_python_priors_accept_case_percentages_and_blank_rows(model, convert):
    factors, _ = match_prior(model, convert(pd.read_csv(io.StringIO(TYPED_PRIOR))))
    assert factors == pytest.approx(compute_factors(model, {"Italian": 0.9, "Spanish": 0.1}))


@pytest.mark.parametrize(
    "content", [TYPED_PRIOR, "label;count\nItalian;4,5\nspanish;0,5\n", "workbook"]
)
def test_prior_files_accept_case_percentages_and_blank_rows(model, tmp_path, content):
    path = tmp_path / ("prior.xlsx" if content == "workbook" else "prior.csv")
    if content == "workbook":
        workbook = openpyxl.Workbook()
        for row in (["label", "share"], ["italian", "90%"], [], ["Spanish", 0.1]):
            workbook.active.append(row)
        workbook.save(path)
    else:
        path.write_text(content)
    factors, _ = match_prior(model, read_prior(path))
    assert factors == pytest.approx(compute_factors(model, {"Italian": 0.9, "Spanish": 0.1}))


def test_omitted_labels_are_reported_and_explicit_zeros_are_not(model):
    [warning] = Postprocessor(model, prior={"Italian": 9, "Spanish": 1}).warnings
    assert f"omits {len(model.classes) - 2} of the model's {len(model.classes)} labels" in warning
    assert (
        Postprocessor(model, prior=dict.fromkeys(model.classes, 0) | {"Italian": 1}).warnings == []
    )
    assert Postprocessor(model).warnings == []


def test_regions_match_in_any_case(model):
    regions = sorted(set(model.regions))
    factors, [warning] = match_prior(model, {region.upper(): 1 for region in regions[1:]})
    assert np.array_equal(factors, match_prior(model, dict.fromkeys(regions[1:], 1)).factors)
    assert repr(regions[0]) in warning


def test_exact_spelling_selects_among_classes_that_differ_in_case(model):
    model = replace(model, classes=("a", "A", "3", *model.classes[3:]), regions=None)
    factors, _ = match_prior(model, {"a": 1, "A": 3, 3: 4})
    assert factors == pytest.approx(compute_factors(model, {"a": 0.125, "A": 0.375, "3": 0.5}))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"Italian": 1, "italian": 2}, "'italian' on several rows"),
        (pd.Series([1, 2], ["Italian", "Italian"]), "several rows"),
        ({"Italian": "90%", "Spanish": 10}, "mixes percentages"),
        ({"Italian": 1, "": 1}, "no label"),
        ({"Italian": None}, "'Italian' has None"),
        ({"Italian": 1, "East Asia": 1}, "mixes classes with regions"),
    ],
)
def test_ambiguous_priors_are_rejected(model, prior, message):
    with pytest.raises(elman.ElmanError, match=message):
        match_prior(model, prior)
