import json
from pathlib import Path

import pytest

import elman
from elman.cli.console import format_flag
from elman.errors import InputWarning, render_message


def test_json_matches_the_library_on_the_test_rows(cli, write_csv, sample):
    texts, labels = (part[:300] for part in sample)
    weights = [1, 0, 2.5, 4] * 75
    write_csv("in.csv", surname=texts, origin=labels, w=weights, split=["train", " Test", ""] * 100)
    status, out, err = cli("evaluate", "in.csv", "--weight", "w", "--json")
    expected = elman.load().evaluate(texts[1::3], labels[1::3], weights=weights[1::3])
    provenance = elman.load().scorer.provenance
    assert status == 0
    assert json.loads(out) == expected.to_dict() | {"split": "test"} | provenance.to_dict()
    assert set(json.loads(out)) >= {
        *("rows", "accuracy", "top3_accuracy", "macro_f1", "log_loss"),
        *("calibration_error", "majority_baseline", "per_class"),
    }
    assert "100 test rows" in err
    everything = json.loads(
        cli("evaluate", "in.csv", "--label", "origin", "--split", "all", "--json").out
    )
    assert (everything["rows"], everything["weighted"]) == (300, False)


def test_summary_shows_baseline_and_class_scores(cli, write_csv):
    write_csv("in.csv", surname=["Nakamoto"] * 100, origin=["Japanese"] * 95 + ["Irish"] * 5)
    status, out, _ = cli("evaluate", "in.csv", "--report", "report.html")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert set(lines) >= {
        "Accuracy 95.0%",
        "Majority baseline 95.0%",
        "Japanese 95 95.0% 100.0% 0.974",
        "Irish 5 - 0.0% 0.000",
        "Irish Japanese 5 100.0%",
        "Calibration",
        "90% 0.00 100.0% 95.0%",
        "99% none - -",
    }
    page = Path("report.html").read_text(encoding="utf-8")
    assert "world on 100 rows of in.csv" in page
    assert elman.load().scorer.provenance.format_footer() in page


def test_macro_f1_is_the_mean_over_the_labels_present(cli, write_csv):
    texts = ["Nakamoto"] * 19 + ["Kowalski"] + ["Rossi"] * 10
    write_csv("in.csv", surname=texts, origin=["Japanese"] * 20 + ["Italian"] * 10)
    f1_sum = 38 / 39 + 1
    document = json.loads(cli("evaluate", "in.csv", "--json").out)
    assert document["macro_f1"] == pytest.approx(f1_sum / 3)
    assert document["macro_f1_present"] == pytest.approx(f1_sum / 2)
    assert document["present_label_count"] == 2
    summary = " ".join(cli("evaluate", "in.csv", "--report", "report.html").out.split())
    page = Path("report.html").read_text(encoding="utf-8")
    assert "Macro F1 (labels present) 0.987" in summary
    assert "<dt>Macro F1 (labels present)</dt><dd>0.987</dd>" in page
    for text in (summary, page):
        assert "labels present in these rows (2)" in text
        assert "macro F1 is 0.658" in text


def test_python_gives_the_same_warnings(cli, write_csv):
    texts, labels = [str(10_000 + row) for row in range(6)], ["photo"] * 6
    write_csv("in.csv", surname=texts, origin=labels)
    with pytest.warns(InputWarning) as caught:
        result = elman.load().evaluate(texts, labels)
    assert [str(warning.message) for warning in caught] == result.warnings
    expected = [render_message(warning, format_flag) for warning in result.warnings]
    _, out, err = cli("evaluate", "in.csv", "--column", "surname", "--json")
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert json.loads(out)["warnings"] == expected
    assert all(message in err for message in expected)


def test_table_options_and_report_permissions(cli):
    Path("in.csv").write_text("Nakamoto:Japanese\nRossi:Italian\n")
    Path("in.csv").chmod(0o600)
    options = ["--no-header", "--separator", ":", "--column", "1", "--label", "2"]
    document = json.loads(cli("evaluate", "in.csv", *options, "--json", "--report", "r.html").out)
    assert (document["rows"], document["accuracy"]) == (2, 1)
    assert Path("r.html").stat().st_mode & 0o077 == 0


def test_nothing_scored_is_still_valid_json(cli):
    out = cli("evaluate", "-", "--json", stdin=b"surname,origin\n12345,Irish\n").out
    document = json.loads(out, parse_constant=pytest.fail)
    assert (document["accuracy"], document["log_loss"], document["calibration_error"]) == (
        0,
        None,
        None,
    )


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("surname,origin,split\nLee,Korean,train\n", [], "--split all"),
        ("surname,origin,split\nLee,Korean,spring\n", [], "'spring'"),
        ("surname,origin\nLee,Korean\n", ["--split", "val"], "no split column"),
        ("surname,origin\nLee,\n", [], "nothing to evaluate"),
        ("surname,origin\n", [], "nothing to evaluate"),
        ("surname,origin\nLee,Korean\n", ["--level", "town"], "'town'"),
        ("surname,origin\nLee,Korean\n", ["--report", "in.csv"], "input"),
        ("surname,origin\nLee,Korean\n", ["--given", "first"], "'first'"),
        ("surname,origin,w\nLee,Korean,many\n", ["--weight", "w"], "row 2"),
    ],
)
def test_invalid_input_exits_2(get_error_message, content, options, cause):
    Path("in.csv").write_text(content)
    assert cause in get_error_message("evaluate", "in.csv", *options)
    assert Path("in.csv").read_text() == content


def test_unknown_labels_warn_and_report_extension_is_checked(cli, get_error_message, write_csv):
    write_csv("in.csv", surname=["a.jpg", "b.pdf"], kind=["photo", "invoice"])
    assert (
        "none of these labels. Check the label column, the model and --level"
        in cli("evaluate", "in.csv").err
    )
    assert ".html" in get_error_message("evaluate", "in.csv", "--report", "report.pdf")
    assert not Path("report.pdf").exists()


def test_given_column_and_groups_file(cli, write_csv):
    write_csv(
        "in.csv",
        first_name=["Ji-hoon", "Margaret", "Giuseppe", "Haruki"],
        last_name=["Lee", "Lee", "Rossi", "Nakamoto"],
        origin=["Korean", "English", "Korean", "Korean"],
        split=["test", "test", "test", "train"],
    )
    write_csv("groups.csv", label=["Korean", "Japanese"], group=["Asia", "Asia"])
    assert "--given first_name" in cli("evaluate", "in.csv", "--label", "origin").err
    options = ["--column", "last_name", "--given", "first_name", "--groups", "groups.csv", "--json"]
    _, out, err = cli("evaluate", "in.csv", *options)
    document = json.loads(out)
    assert (document["target"], document["accuracy"]) == ("group", pytest.approx(2 / 3))
    assert [mistake["text"] for mistake in document["mistakes"]] == ["Rossi, Giuseppe"]
    assert "'other'" in err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "in.txt",
            "__label__Italian __label__Martian Rossi\n__label__Japanese __label__Irish Nakamoto\n",
        ),
        (
            "in.jsonl",
            '{"text": "Rossi", "label": ["Italian", "Martian"]}\n'
            '{"text": "Nakamoto", "label": ["Japanese", "Irish"]}\n',
        ),
    ],
)
def test_multi_label_files_give_precision_and_recall_at_k(cli, name, content):
    Path(name).write_text(content)
    document = json.loads(cli("evaluate", name, "--top", "1", "--json").out)
    assert document["at_k"] == [{"k": 1, "precision": 1, "recall": pytest.approx(2 / 3)}]
    summary = " ".join(cli("evaluate", name, "--report", "report.html").out.split())
    assert "Recall at k 1 100.0% 66.7% 2 50.0% 66.7%" in summary
    assert "Precision and recall at k" in Path("report.html").read_text(encoding="utf-8")
