import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from elman.nn import ElmanRNN
from elman.nn.fused import run_projected_recurrence


def make_modules(hidden=21, *, batch_first=False, nonlinearity="tanh", dtype=torch.float32):
    torch.manual_seed(0)
    rnn = ElmanRNN(5, hidden, batch_first, nonlinearity=nonlinearity).to(dtype)
    reference = torch.nn.RNN(5, hidden, batch_first=batch_first, nonlinearity=nonlinearity)
    reference.load_state_dict({f"{k}_l0": v for k, v in rnn.rnn_cell.state_dict().items()})
    return rnn, reference.to(dtype)


@pytest.mark.parametrize(
    ("dtype", "threads"), [(torch.float32, 1), (torch.float32, 3), (torch.float64, 1)]
)
@pytest.mark.parametrize("nonlinearity", ["tanh", "relu"])
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize(
    ("hidden", "batch", "ragged"), [(21, 7, True), (32, 53, False), (64, 31, True)]
)
def test_states_and_gradients_match_torch(
    dtype, threads, nonlinearity, batch_first, hidden, batch, ragged, monkeypatch
):
    monkeypatch.setattr("elman.nn.numba_recurrence._MIN_PRODUCTS_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    rnn, reference = make_modules(
        hidden, batch_first=batch_first, nonlinearity=nonlinearity, dtype=dtype
    )
    shape = (batch, 9) if batch_first else (9, batch)
    x = torch.randn(*shape, 5, dtype=dtype, requires_grad=True)
    initial = torch.randn(batch, hidden, dtype=dtype, requires_grad=True)
    lengths = torch.randint(1, 9, (batch,)) if ragged else torch.full((batch,), 9)
    packed = pack_padded_sequence(x, lengths, batch_first, enforce_sorted=False)
    expected = pad_packed_sequence(
        reference(packed, initial[None])[0], batch_first, total_length=9
    )[0]
    states = rnn(x, initial, lengths=lengths if ragged else None)
    torch.testing.assert_close(states, expected)
    direction = torch.randn_like(states)
    torch.testing.assert_close(
        torch.autograd.grad(states, [x, initial, *rnn.parameters()], direction),
        torch.autograd.grad(expected, [x, initial, *reference.parameters()], direction),
        atol=1e-4,
        rtol=1e-4,
    )


def test_gradcheck():
    rnn, _ = make_modules(4, dtype=torch.float64)
    inputs = [torch.randn(*s, dtype=torch.float64, requires_grad=True) for s in [(4, 3, 5), (3, 4)]]
    assert torch.autograd.gradcheck(lambda x, h: rnn(x, h, lengths=[2, 4, 1]), inputs)
    assert torch.autograd.gradgradcheck(rnn, inputs)


@pytest.mark.parametrize("nonlinearity", ["tanh", "relu"])
def test_fused_double_backward_matches_float64(nonlinearity):
    def compute_penalty_gradients(dtype):
        rnn, _ = make_modules(nonlinearity=nonlinearity, dtype=dtype)
        x = torch.randn(6, 3, 5).to(dtype).requires_grad_()
        loss = rnn(x, lengths=[6, 2, 4]).square().sum()
        (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
        return [
            g.float() for g in torch.autograd.grad(gradient.square().sum(), [*rnn.parameters()])
        ]

    single, double = (
        compute_penalty_gradients(torch.float32),
        compute_penalty_gradients(torch.float64),
    )
    torch.testing.assert_close(single, double, atol=1e-4, rtol=1e-4)


def test_compile_and_function_transforms():
    rnn, reference = make_modules()
    x = torch.randn(4, 3, 5)
    compiled = torch.compile(rnn, backend="aot_eager", fullgraph=True)
    lengths = torch.tensor([4, 1, 2])
    torch.testing.assert_close(compiled(x, lengths=lengths), rnn(x, lengths=lengths))
    torch.testing.assert_close(torch.vmap(rnn)(x[None])[0], reference(x)[0])
    torch.testing.assert_close(
        torch.autograd.functional.jacobian(rnn, x, vectorize=True),
        torch.autograd.functional.jacobian(lambda x: reference(x)[0], x),
    )


def test_low_precision_and_autocast():
    rnn, reference = make_modules()
    x = torch.randn(4, 3, 5)
    with torch.autocast("cpu"):
        mixed = rnn(x)
    half = rnn.bfloat16()(x.bfloat16())
    assert half.dtype == torch.bfloat16
    for states in (mixed, half):
        torch.testing.assert_close(states.float(), reference(x)[0], atol=0.03, rtol=0)


@pytest.mark.parametrize("nonlinearity", ["tanh", "relu"])
def test_nan_is_not_hidden(nonlinearity):
    rnn, _ = make_modules(nonlinearity=nonlinearity)
    x = torch.randn(3, 2, 5)
    x[1, 0, 0] = float("nan")
    assert rnn(x).isnan().all(dim=2).tolist() == [[False, False], [True, False], [True, False]]


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty_input(shape):
    assert make_modules()[0](torch.zeros(*shape, 5)).shape == (*shape, 21)


def test_wrong_shapes_name_the_sizes():
    rnn, _ = make_modules()
    with pytest.raises(ValueError, match=r"size 5.*\(2, 3, 4\)"):
        rnn(torch.zeros(2, 3, 4))
    with pytest.raises(ValueError, match=r"\(3, 21\).*\(2, 21\)"):
        rnn(torch.zeros(2, 3, 5), torch.zeros(2, 21))


@pytest.mark.parametrize("sizes", [[3, 3], [2, 2], [2, 3], [6, -1]])
def test_batch_sizes_that_do_not_describe_the_rows_are_refused(sizes):
    with pytest.raises(ValueError, match="batch_sizes"):
        ElmanRNN(4, 8).forward_packed(PackedSequence(torch.zeros(5, 4), torch.tensor(sizes)))


def test_input_size_zero_uses_only_the_biases():
    rnn, x = ElmanRNN(0, 32), torch.zeros(2, 3, 0)
    first = rnn.rnn_cell(x[0])
    expected = torch.stack([first, rnn.rnn_cell(x[1], first)])
    torch.testing.assert_close(rnn(x), expected)


def test_constant_terms_still_give_the_weight_its_gradient():
    terms, weight = torch.rand(6, 32), (0.1 * torch.randn(32, 32)).requires_grad_()
    expected = torch.autograd.grad((terms[3:] + terms[:3] @ weight.T).relu().sum(), weight)
    states = run_projected_recurrence(terms.clone(), np.array([0, 3, 6]), weight)
    torch.testing.assert_close(torch.autograd.grad(states.sum(), weight), expected)


def test_tanh_is_close_and_bounded_everywhere():
    rnn = ElmanRNN(1, 1).requires_grad_(False)
    for part, value in zip(rnn.parameters(), (1, 0, 0, 0), strict=True):
        part.fill_(value)
    x = torch.cat([torch.linspace(-12, 12, 200_001), torch.tensor([1e-20, 1e30, torch.nan])])
    actual = rnn(x.view(1, -1, 1)).ravel()
    torch.testing.assert_close(actual, x.tanh(), rtol=5e-7, atol=0, equal_nan=True)
    assert actual[:-1].abs().max() <= 1


def test_the_output_and_the_gradients_may_be_changed_in_place():
    rnn, x = ElmanRNN(8, 32), torch.randn(3, 2, 8)
    expected = torch.autograd.grad(rnn(x).sum(), list(rnn.parameters()))
    actual = torch.autograd.grad(rnn(x).mul_(2).sum(), list(rnn.parameters()))
    torch.testing.assert_close([part.mul_(0.5) for part in actual], list(expected))


def test_import_does_not_load_triton():
    code = (
        "import sys, torch; before = set(sys.modules); import elman.nn; "
        "print([name for name in set(sys.modules) - before if 'triton' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("hidden", [21, 32])
def test_recur_from_terms_in_float64_passes_gradcheck(hidden):
    torch.manual_seed(0)
    terms = torch.randn(6, hidden, dtype=torch.float64, requires_grad=True)
    weight = (0.1 * torch.randn(hidden, hidden, dtype=torch.float64)).requires_grad_()
    levels = np.array([0, 3, 5, 6])
    first = terms[:3].relu()
    second = (terms[3:5] + first[:2] @ weight.T).relu()
    expected = torch.cat([first, second, (terms[5:] + second[:1] @ weight.T).relu()])
    torch.testing.assert_close(run_projected_recurrence(terms, levels, weight), expected)
    assert torch.autograd.gradcheck(
        lambda terms, weight: run_projected_recurrence(terms, levels, weight),
        (terms, weight),
        fast_mode=True,
    )
