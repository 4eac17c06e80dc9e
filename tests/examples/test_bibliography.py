from pathlib import Path

import pandas as pd
import pytest

import elman
from examples.make_bibliography import LOCALE_WEIGHTS, YEARS


@pytest.mark.parametrize(
    ("label", "locale"), [("Chinese", "zh_CN"), ("English", "en_GB"), ("Italian", "it_IT")]
)
def test_compare_recovers_the_generated_trend(label, locale):
    papers = pd.read_csv(Path(__file__).parents[2] / "examples" / "invented_scopus.csv")
    result = elman.load().compare(papers, "Author full names", by="Year")
    row = result.set_index(["group", "label"]).loc[YEARS[-1], label]
    first, last = LOCALE_WEIGHTS[locale]
    assert row.low < (last - first) / 100 < row.high
    assert (row.p_value < 0.01) == (first != last)
