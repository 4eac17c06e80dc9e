import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch

import elman
from elman.cli.main import run
from elman.training.book_import import import_book

MARKERS = {
    "mask_token": "<MASK>",
    "unk_token": "<UNK>",
    "begin_seq_token": "<BEGIN>",
    "end_seq_token": "<END>",
}
TOKENS = [*MARKERS.values(), *"TtaoLinkmPpdulsüM' "]
CLASSES = ["Japanese", "Chinese", "Greek"]
NAMES = ["Li", "li", "Papadopoulos", "Müller", "O'Tan aka", " Li", "Tanaka" * 30]


def indices(tokens):
    """With keys in another order than their indices, as sorted JSON has them."""
    return dict(sorted((token, index) for index, token in enumerate(tokens)))


def write_book(directory, tokens=TOKENS, **saving):
    """Save a random network as the notebook does, and return its parts."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        parts = torch.nn.ModuleDict(
            {
                "emb": torch.nn.Embedding(len(tokens), 10),
                "rnn": torch.nn.ModuleDict({"rnn_cell": torch.nn.RNNCell(10, 20)}),
                "fc1": torch.nn.Linear(20, 20),
                "fc2": torch.nn.Linear(20, len(CLASSES)),
            }
        ).requires_grad_(False)
    parts.fc2.weight *= 10
    torch.save(parts.state_dict(), directory / "model.pth", **saving)
    vectorizer = {
        "char_vocab": {"token_to_idx": indices(tokens), **MARKERS},
        "nationality_vocab": {"token_to_idx": indices(CLASSES)},
    }
    (directory / "vectorizer.json").write_text(json.dumps(vectorizer))
    return parts


def reference(parts, tokens, name):
    state = None
    for token in ["<BEGIN>", *name, "<END>"]:
        row = tokens.index(token if token in tokens else "<UNK>")
        state = parts.rnn.rnn_cell(parts.emb.weight[row], state)
    return parts.fc2(parts.fc1(state).relu()).softmax(dim=0).numpy()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("legacy", [False, True])
def test_the_command_keeps_the_checkpoints_probabilities(tmp_path, monkeypatch, shuffled, legacy):
    tokens = random.Random(0).sample(TOKENS, len(TOKENS)) if shuffled else TOKENS
    if legacy:
        monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    parts = write_book(tmp_path, tokens, _use_new_zipfile_serialization=not legacy)
    assert (b"cuda:0" in (tmp_path / "model.pth").read_bytes()) == legacy

    assert run(["import-book", str(tmp_path), "-o", str(tmp_path / "book.elman")]) == 0
    model = elman.load(tmp_path / "book.elman")
    assert (model.classes, model.target) == (CLASSES, "nationality")
    expected = [reference(parts, tokens, name) for name in NAMES]
    np.testing.assert_allclose(model.predict_proba(NAMES), expected, rtol=0, atol=1e-4)
    with pytest.raises(elman.ElmanError, match="no held-out sample"):
        model.predict("Li", coverage=0.9)


@pytest.mark.parametrize("name", ["model.pth", "vectorizer.json"])
def test_a_missing_or_cut_file_is_named(tmp_path, name):
    write_book(tmp_path)
    path = tmp_path / name
    for size in (path.stat().st_size // 2, 0):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(elman.ElmanError, match=f"{name}(:| is damaged)"):
            import_book(tmp_path)
    path.unlink()
    with pytest.raises(elman.ElmanError, match=f"no file .*{name}"):
        import_book(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: list(state.values()), "not a state dict"),
        (lambda state: {"epoch": 3, "model": state}, "not a state dict"),
        (lambda state: state | {"fc1.bias": torch.zeros(1).expand(10**9)}, "not a state dict"),
        (lambda state: state | {"where": Path()}, "more than tensors"),
        (lambda state: state | {"fc3.bias": torch.zeros(3)}, "extra tensor 'fc3.bias'"),
        (lambda state: dict(list(state.items())[1:]), "lacks the tensor 'emb.weight'"),
        (lambda state: state | {"emb.weight": torch.zeros(5, 10)}, r"\(5, 10\).*\(23, 10\)"),
        (lambda state: state | {"fc2.weight": torch.zeros(4, 20)}, r"\(3, 20\), for nationalities"),
        (lambda state: state | {"fc1.bias": torch.zeros(20, 1)}, r"fc1.bias .* \(20, 1\)"),
        (lambda state: state | {"fc1.bias": torch.full([20], torch.nan)}, "not finite"),
    ],
)
def test_another_checkpoint_is_refused(tmp_path, change, message):
    torch.save(change(dict(write_book(tmp_path).state_dict())), tmp_path / "model.pth")
    with pytest.raises(elman.ElmanError, match=message):
        import_book(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("char_vocab", "surname_vocab", "lacks 'char_vocab'"),
        ('"<END>": 3', '"<STOP>": 3', "four markers and single characters"),
        ('"T": 4', '"T": 5', "indices are not 0, 1, 2"),
        ('"T": 4', '"T": "4"', "indices are not 0, 1, 2"),
        ("Greek", "", "is empty"),
        ("Greek", "\\ud800", "Cannot read"),
        ('"Greek": 2', '"Greek": 2, "Irish": 3', "for nationalities"),
    ],
)
def test_another_vectorizer_is_refused(tmp_path, old, new, message):
    write_book(tmp_path)
    path = tmp_path / "vectorizer.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(elman.ElmanError, match=message):
        import_book(tmp_path)


def test_the_command_never_overwrites_the_checkpoint(tmp_path, capsys):
    write_book(tmp_path)
    assert run(["import-book", str(tmp_path), "-o", str(tmp_path / "model.pth")]) == 2
    assert "is an input" in capsys.readouterr().err
    assert import_book(tmp_path).classes == CLASSES
