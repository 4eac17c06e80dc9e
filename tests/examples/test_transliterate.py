import csv
import gzip
import itertools
import random

import pytest
import torch

from examples import transliterate

SYLLABLES = {"ba": "ба", "sho": "шо", "ki": "ки", "lu": "лу", "zhe": "же", "nya": "ня", "r": "р"}
PAIRS = [
    ("".join(parts), "".join(SYLLABLES[part] for part in parts))
    for parts in itertools.product(SYLLABLES, repeat=3)
]


def test_model_generalizes_to_unseen_names(tmp_path, capsys):
    pairs = random.Random(0).sample(PAIRS, len(PAIRS))
    splits = ["val"] * 10 + ["test"] * 30 + ["train"] * (len(pairs) - 40)
    path = tmp_path / "transliteration_en_ru.csv.gz"
    with gzip.open(path, "wt", encoding="utf-8", newline="") as file:
        rows = [(*pair, split) for pair, split in zip(pairs, splits, strict=True)]
        csv.writer(file).writerows([("source", "target", "split"), *rows])
    transliterate.main([str(tmp_path), "--epochs", "30", "--hidden", "64"])
    assert float(capsys.readouterr().out.rpartition("test exact match")[2]) >= 0.8


def test_greedy_decoding_matches_teacher_forcing():
    torch.manual_seed(0)
    model = transliterate.Transliterator(PAIRS, 32)
    with torch.no_grad():
        model.output.bias[:3] = -100  # letters only, so decoding continues past the last position
    source = "shobaßkiluzhenya"
    (decoded,) = model.transliterate([source])
    keys, values, initial_state = model.encode([source])
    ids = model.cyrillic.encode([decoded])[:, :-1]
    states = model.decoder(model.target_letters(ids[:, :-1]), initial_state)
    assert len(decoded) > transliterate.POSITIONS
    assert torch.equal(model.compute_logits(states, keys, values).argmax(2), ids[:, 1:])


def test_batches_partition_pairs_by_source_length():
    batches = transliterate.make_batches(PAIRS, 16)
    assert sorted(itertools.chain(*batches)) == sorted(PAIRS)
    assert all(len({len(source) for source, _ in batch}) == 1 for batch in batches)


def test_missing_file_error_names_the_file(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        transliterate.main([str(tmp_path)])
    assert "transliteration_en_ru.csv.gz is missing" in capsys.readouterr().err
