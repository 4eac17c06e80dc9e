"""Weighting the corpus, holding out people, and the outputs derived from the weighted rows."""

import numpy as np
import pandas as pd
import pytest

from recipes.world.baseline import write_fasttext_file
from recipes.world.corpus import Corpus, count_name_parts
from recipes.world.held_out import MAX_CORPUS_FRACTION, split_people
from recipes.world.roles import compute_role_frequencies
from recipes.world.weighting import compute_person_counts


def test_overlapping_sources_count_once():
    counts = {"nana": 3, "olympics": 1, "wikidata": 5, "openfootball": 2, "wiktionary": 9}
    names = pd.DataFrame({"source": list(counts), "count": list(counts.values())})
    names = names.assign(name="Rossi", role="surname", origin="Italian", script="Latin")
    assert compute_person_counts(names).person_count.tolist() == [5 + 2 + 1]


def test_held_out_people_are_removed_from_both_roles():
    letters = np.random.default_rng(0).choice(list("abcdef"), (2, 1000, 3))
    given, surnames = (["".join(word).title() for word in words] for words in letters)
    people = pd.DataFrame({"given": given, "surnames": [[surname] for surname in surnames]})
    people = people.assign(name="", origin="Italian", country="IT", script="Latin", source="nana")
    people["is_verbatim"] = people.given < "D"
    names = count_name_parts(people)
    rows = compute_person_counts(pd.concat([names, names.assign(source="wikidata")]))
    spellings = pd.DataFrame(columns=["script", "latin", "native"])

    remaining, held_out = split_people(Corpus(names, people, spellings), rows)

    assert len(held_out) == round(1000 * MAX_CORPUS_FRACTION)
    assert (held_out.given < "D").all()
    for role, original in (("given", given), ("surname", surnames)):
        kept = remaining[remaining.role == role]
        restored = [*kept.name.repeat(kept.person_count), *held_out[role].str.lower()]
        assert sorted(restored) == sorted(name.lower() for name in original)


def test_role_frequencies_sum_origins_and_keep_particles():
    given = pd.DataFrame({"name": ["martin", "martin", "νίκος"], "mass": [1e-3, 2e-3, 1e-6]})
    surnames = pd.DataFrame({"name": ["martin", "de rossi"], "mass": [5e-4, 1e-5]})
    table = compute_role_frequencies(given, surnames).set_index("word")
    assert sorted(table.index) == ["de rossi", "martin", "νίκοσ"]
    assert table.loc["martin"].tolist() == pytest.approx([3000, 500])
    assert table.loc["de rossi"].tolist() == pytest.approx([0, 10])


def test_fasttext_file_pairs_names_within_origin_and_script(tmp_path):
    rows = pd.DataFrame({"origin": ["Sri Lankan", "Chinese"], "script": ["Latin", "Han"]})
    rows = rows.assign(person_count=1.0, mass=[0.75, 0.25])
    given, surnames = rows.assign(name=["nimal", "伟"]), rows.assign(name=["perera", "王"])
    write_fasttext_file(given, surnames, tmp_path / "train.txt", line_count=400)
    lines = (tmp_path / "train.txt").read_text(encoding="utf-8").splitlines()
    assert (len(lines), lines.count("__label__Chinese 王伟")) == (400, 100)
    assert {"__label__Sri_Lankan nimal perera", "__label__Sri_Lankan perera nimal"} <= set(lines)
