import csv
import itertools
import random
import re

import pytest

from examples import agreement

NOUNS = ["author", "pilot", "chef", "dancer", "parent"]


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def data_directory(tmp_path):
    """Every noun is both a subject and a distractor, so only word order marks the subject."""
    nouns = [noun + ending for noun in NOUNS for ending in ("", "s")]
    rows = [
        {
            "prefix": f"the {subject} {link} the {other}",
            "number": "plural" if subject.endswith("s") else "singular",
            "template": "prep_anim",
        }
        for subject, link, other in itertools.product(nouns, ["next to", "in front of"], nouns)
    ]
    random.Random(0).shuffle(rows)
    splits = itertools.cycle(["train"] * 4 + ["val", "test"])
    write_rows(tmp_path / "agreement_templates.csv", [r | {"split": next(splits)} for r in rows])
    write_rows(tmp_path / "agreement_blimp.csv", [{"prefix": "Many geese", "number": "plural"}])
    return tmp_path


def test_rnn_outperforms_four_word_window(data_directory, capsys):
    agreement.main(
        [str(data_directory), "--epochs", "40", "--plot", str(data_directory / "plot.png")]
    )
    scores = dict(re.findall(r"(.+): templates ([\d.]+), BLiMP", capsys.readouterr().out))
    assert float(scores["Elman network"]) >= 0.9
    assert float(scores["n-grams, last 4 words"]) <= 0.7
    assert (data_directory / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("prefix", "template", "expected"),
    [
        ("the author", "simple_agrmt", 1),
        ("the bankers knew the pilot", "sent_comp", 1),
        ("the pilots the chef loves", "obj_rel_no_comp_across_anim", 4),
        ("the television shows by the chef", "prep_inanim", 4),
        ("the author to the side of the taxi driver", "prep_anim", 8),
    ],
)
def test_distance(prefix, template, expected):
    assert agreement.compute_distance({"prefix": prefix, "template": template}) == expected


def test_missing_file_error_names_the_file(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        agreement.main([str(tmp_path)])
    assert "agreement_templates.csv is missing" in capsys.readouterr().err
