import numpy as np
import pytest
import torch

from elman.nn import SurnameClassifier, column_gather

TOKENS = torch.tensor([[2, 5, 6, 3, 0], [2, 0, 3, 0, 0], [2, 7, 8, 9, 3]])


def make_classifier(**options):
    torch.manual_seed(0)
    return SurnameClassifier(6, 10, 4, 8, **options).eval()


def test_state_dict_has_the_books_keys():
    cell = [f"rnn.rnn_cell.{kind}_{side}" for kind in ("weight", "bias") for side in ("ih", "hh")]
    dense = [f"fc{layer}.{kind}" for layer in (1, 2) for kind in ("weight", "bias")]
    assert list(make_classifier().state_dict()) == ["emb.weight", *cell, *dense]


def test_matches_a_loop_over_the_cell():
    model = make_classifier()
    for row, length, logits in zip(TOKENS, [4, 3, 5], model(TOKENS), strict=True):
        state = torch.zeros(8)
        for token in row[:length]:
            state = model.rnn.rnn_cell(model.emb(token), state)
        torch.testing.assert_close(logits, model.fc2(model.fc1(state).relu()))


def test_dropout_is_only_for_training():
    model = make_classifier()
    assert torch.equal(model(TOKENS), model(TOKENS))
    assert not torch.equal(model.train()(TOKENS), model(TOKENS))


def test_time_major_gives_the_same_probabilities():
    expected = make_classifier()(TOKENS).softmax(dim=1)
    torch.testing.assert_close(
        make_classifier(batch_first=False)(TOKENS.T, apply_softmax=True), expected
    )


def test_empty_batch():
    assert make_classifier()(TOKENS[:0]).shape == (0, 4)
    assert make_classifier()(TOKENS[:0], []).shape == (0, 4)


@pytest.mark.parametrize("kind", [list, np.int32, torch.tensor])
def test_gather_takes_any_kind_of_lengths(kind):
    states = torch.arange(30.0).view(3, 5, 2)
    assert column_gather(states, kind([1, 2, 5])).tolist() == [[0, 1], [12, 13], [28, 29]]


@pytest.mark.parametrize("lengths", [[0, 2, 5], [1, 2, 6], [1, 2], [1.5, 2, 3], [-1, 2, 3]])
def test_bad_lengths_are_refused(lengths):
    with pytest.raises(ValueError, match="engths"):
        column_gather(torch.zeros(3, 5, 2), lengths)
    with pytest.raises(ValueError, match="engths"):
        make_classifier()(TOKENS, lengths)
