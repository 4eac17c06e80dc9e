import io
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from elman import ElmanError
from elman.analysis.plots import plot_result


def make_shares(by, groups, shares, sizes=None):
    """`shares` maps each label to its share in each group."""
    rows = [
        (*np.array(group, object, ndmin=1), label, *np.multiply(values[index], [1, 0.9, 1.1]), size)
        for index, (group, size) in enumerate(
            zip(groups, sizes or [100] * len(groups), strict=True)
        )
        for label, values in shares.items()
    ]
    return pd.DataFrame(rows, columns=[*by, "label", "share", "low", "high", "names"])


def list_texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.fixture
def trend():
    shares = {"Italian": [0.5, 0.2, 0.3, 0.4], "German": [0.5, 0.8, 0.7, 0.6]}
    return make_shares(["year"], [2024, 1950, 2022, 2023], shares)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_trend_has_the_values_and_bands_of_the_frame(tiny_model, trend, convert):
    (axes,) = tiny_model.plot(convert(trend), labels="italian").axes
    expected = [[1950, 20], [2022, 30], [2023, 40], [2024, 50]]
    np.testing.assert_allclose(axes.lines[0].get_xydata(), expected)
    band = axes.collections[0].get_paths()[0].vertices
    assert sorted(set(band[band[:, 0] == 2024, 1])) == pytest.approx([45, 55])


@pytest.mark.parametrize("label_count", [2, 8])
@pytest.mark.parametrize(
    "groups", [[1950, 2021, 2022, 2023], ["2019-01", "2023-10", "2023-11", "2023-12"]]
)
def test_ticks_of_uneven_groups_do_not_overlap(tiny_model, groups, label_count):
    shares = {f"label {index}": [0.1] * 4 for index in range(label_count)}
    for axes in tiny_model.plot(make_shares(["year"], groups, shares)).axes:
        low, high = axes.get_xlim()
        ticks = [tick for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high]
        assert len(ticks) >= 2
        assert all(a.get_window_extent().x1 < b.get_window_extent().x0 for a, b in pairwise(ticks))


def test_default_labels_are_the_largest_of_the_pooled_rows(tiny_model):
    shares = {f"local {index}": 0.9 * (np.arange(10) == index) for index in range(1, 10)}
    shares |= {"large": [0.8] + [0.1] * 9, "second": [0.2] + [0] * 9}
    frame = make_shares(["country"], list("abcdefghij"), shares, [500, *range(19, 10, -1)])
    figure = tiny_model.plot(frame)
    titles = [axes.get_title("left") for axes in figure.axes]
    assert titles == ["large", "second", *(f"local {index}" for index in range(1, 7))]
    assert "8 of 11 labels" in figure.get_supxlabel()


def test_selected_groups_are_drawn_in_order(tiny_model):
    frame = make_shares(["team"], ["a", "b", "c"], {"x": [0.1, 0.2, 0.3]})
    (axes,) = tiny_model.plot(frame, select=["C", "a"]).axes
    assert list_texts(axes.get_yticklabels()) == ["c", "a"]
    np.testing.assert_allclose(axes.lines[0].get_xdata(), [30, 10])


def test_second_key_gives_a_series_and_blank_years_are_reported(tiny_model):
    groups = [(team, year) for team in "abc" for year in (2020, 2021, 2022, None)]
    frame = make_shares(["team", "year"], groups, {"x": np.arange(12) / 100})
    figure = tiny_model.plot(frame, select=["c", "a"])
    assert list_texts(figure.legends[0].texts) == ["c", "a"]
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), [8, 9, 10])
    assert "6 of 12 groups, without the blank value" in figure.get_supxlabel()


def test_comparison_is_drawn_in_percentage_points(tiny_model, sample):
    frame = pd.DataFrame({"name": sample[0], "half": np.array(sample[1]) > "G"})
    result = tiny_model.compare(frame, "name", by="half")
    (axes,) = tiny_model.plot(result).axes
    expected = result.set_index("label").difference[list_texts(axes.get_yticklabels())]
    np.testing.assert_allclose(axes.lines[0].get_xdata(), 100 * expected)
    assert axes.get_xlim()[0] < 100 * result.low.min() < 0
    assert axes.get_xlabel() == "Percentage points, True minus False"


@pytest.mark.parametrize("format", ["png", "svg", "pdf"])
def test_files_are_reproducible_and_carry_provenance(tiny_model, trend, tmp_path, format):
    tiny_model.plot(trend, tmp_path / f"figure.{format}")
    plot_result(tiny_model.scorer, trend, buffer := io.BytesIO(), format=format)
    assert (tmp_path / f"figure.{format}").read_bytes() == buffer.getvalue()
    assert tiny_model.scorer.provenance.format_footer().encode() in buffer.getvalue()


def test_user_text_is_drawn_literally(tiny_model, tmp_path):
    groups = ["$\\nonsense{$", "王<b>&", "_hidden"]
    frame = make_shares(["team"], groups, {"$a$": [0.1, 0.2, 0.3]})
    tiny_model.plot(frame, tmp_path / "figure.svg", title="$5 to $6")
    texts = set(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())
    assert texts >= {*groups, "$a$", "$5 to $6"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (pd.DataFrame, {"labels": ["Italy"]}, "label 'Italy'.*closest are 'Italian'"),
        (pd.DataFrame, {"select": 1999}, "group '1999'"),
        (lambda frame: frame.drop(columns="low"), {}, "result of shares"),
        (lambda frame: frame.drop(columns="year"), {}, "several rows"),
        (lambda frame: frame[:0], {}, "nothing to plot"),
    ],
)
def test_invalid_arguments_write_nothing(tiny_model, trend, tmp_path, change, options, message):
    with pytest.raises(ElmanError, match=message):
        tiny_model.plot(change(trend), tmp_path / "figure.png", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("by", [["team"], ["team", "year"]])
def test_long_names_do_not_make_panel_titles_overlap(tiny_model, by):
    teams = ["Department of Molecular and Cellular Biology", "Sales"]
    groups = teams if by == ["team"] else [(t, year) for t in teams for year in (1, 2, 3)]
    shares = {f"Southern Europe and America {index}": [0.1] * len(groups) for index in range(8)}
    figure = tiny_model.plot(make_shares(by, groups, shares))
    titles = figure.findobj(lambda artist: "Southern" in getattr(artist, "get_text", str)())
    boxes = [artist.get_window_extent() for artist in [*titles, *figure.legends]]
    assert len(titles) == 8
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
