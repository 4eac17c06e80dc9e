"""Under PyTorch's tools, the modules agree with a loop over the cell."""

import pytest
import torch
from torch import nn
from torch.nn.modules import module as torch_module
from torch.nn.utils import parametrizations, prune
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from elman.nn import ElmanRNN, SurnameClassifier

TOKENS = torch.tensor([[2, 5, 6, 3, 0], [2, 3, 0, 0, 0], [2, 7, 8, 9, 3]])
OTHER_TOKENS = torch.tensor([[4, 0, 0, 0, 0], [1, 2, 3, 4, 5], [6, 7, 8, 0, 0]])
NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
ignore_deprecation = pytest.mark.filterwarnings("ignore:.*(weight_norm|torch.jit).* deprecated")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_CUDA)])
def device(request):
    return request.param


def make_model(device):
    torch.manual_seed(0)
    return SurnameClassifier(6, 10, 4, 8).to(device).eval()


def loop_over_cell(model, tokens):
    """The states of the book's loop: (batch, time, hidden)."""
    state, states = torch.zeros(len(tokens), 8, device=tokens.device), []
    for step in model.emb(tokens).unbind(1):
        state = model.rnn.rnn_cell(step, state)
        states.append(state)
    return torch.stack(states, 1)


def pack(rows, tokens):
    return pack_padded_sequence(rows, (tokens != 0).sum(1).cpu(), True, enforce_sorted=False)


def compute_output(method, model, tokens):
    if method == "classifier":
        return model(tokens)
    if method == "packed":
        return model.rnn.forward_packed(pack(model.emb(tokens), tokens))
    lengths = (tokens != 0).sum(1) if method == "lengths" else None
    return model.rnn(model.emb(tokens), lengths=lengths)


def compute_expected(method, model, tokens):
    states = loop_over_cell(model, tokens)
    if method == "classifier":
        last = torch.stack(
            [row[n - 1] for row, n in zip(states, (tokens != 0).sum(1), strict=True)]
        )
        return model.fc2(model.fc1(last).relu())
    if method == "packed":
        return pack(states, tokens).data
    return states * (tokens != 0)[..., None] if method == "lengths" else states


class HalvedCell(nn.RNNCell):
    def forward(self, x, state):
        return super().forward(x, state) / 2


class ResidualCell(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.RNNCell(6, 8)

    def forward(self, x, state):
        return state + self.inner(x, state)


def double_gradients(_module, gradients, *_):
    return tuple(g if g is None else 2 * g for g in gradients)


def replace_forward(cell):
    cell.forward = lambda x, state: -nn.RNNCell.forward(cell, x, state)


CELL_CHANGES = {
    "forward_hook": lambda c: c.register_forward_hook(lambda _, __, state: state / 2),
    "forward_pre_hook": lambda c: c.register_forward_pre_hook(lambda _, a: (a[0], -a[1])),
    "backward_hook": lambda c: c.register_full_backward_hook(double_gradients),
    "backward_pre_hook": lambda c: c.register_full_backward_pre_hook(double_gradients),
    "spectral_norm": lambda c: nn.utils.spectral_norm(c, "weight_hh"),
    "weight_norm": lambda c: nn.utils.weight_norm(c, "weight_hh"),
    "parametrized_spectral_norm": lambda c: parametrizations.spectral_norm(c, "weight_hh"),
    "parametrized_weight_norm": lambda c: parametrizations.weight_norm(c, "weight_ih"),
    "orthogonal": lambda c: parametrizations.orthogonal(c, "weight_hh"),
    "pruning": lambda c: prune.l1_unstructured(c, "weight_hh", 0.5),
    "instance_forward": replace_forward,
    "gru": lambda _: nn.GRUCell(6, 8),
    "subclass": lambda _: HalvedCell(6, 8),
    "wrapper": lambda _: ResidualCell(),
    "no_bias": lambda _: nn.RNNCell(6, 8, bias=False),
    "relu": lambda _: nn.RNNCell(6, 8, nonlinearity="relu"),
}
METHODS = ["padded", "lengths", "packed", "classifier"]


def train_three_steps(compute, method, model, device):
    """Return the outputs and the final state dict. Only the cell is in training mode."""
    model.rnn.train()
    optimizer, outputs = torch.optim.SGD(model.parameters(), 0.02), []
    for _ in range(3):
        optimizer.zero_grad()
        outputs.append(compute(method, model, TOKENS.to(device)))
        outputs[-1].square().mean().backward()
        optimizer.step()
    return outputs, model.state_dict()


@ignore_deprecation
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("change", CELL_CHANGES)
def test_training_a_modified_cell_matches_the_loop(change, method, device):
    results = []
    for compute in (compute_output, compute_expected):
        model = make_model(device)
        if isinstance(cell := CELL_CHANGES[change](model.rnn.rnn_cell), nn.Module):
            model.rnn.rnn_cell = cell.to(device)
        results.append(train_three_steps(compute, method, model, device))
    torch.testing.assert_close(*results)


@pytest.mark.filterwarnings("ignore:Full backward hook is firing")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "full_backward_pre"])
def test_global_hooks_fire_at_every_step(kind, method, device, monkeypatch):
    # Registering a backward hook sets this flag for the rest of the process.
    monkeypatch.setattr(torch_module, "_global_is_full_backward_hook", None)
    model, modules = make_model(device), []
    register = getattr(torch_module, f"register_module_{kind}_hook")
    with register(lambda module, *_: modules.append(module)):
        compute_output(method, model, TOKENS.to(device)).sum().backward()
    assert modules.count(model.rnn.rnn_cell) == TOKENS.shape[1]


def test_hooks_see_the_rows_of_the_loop(device):
    model, calls = make_model(device), []
    model.rnn.rnn_cell.register_forward_hook(lambda _, *values: calls.append(values))
    model(TOKENS.to(device))
    loop_over_cell(model, TOKENS.to(device))
    torch.testing.assert_close(calls[:5], calls[5:])


def test_removing_a_hook_restores_the_fused_operation(device):
    rnn, x = ElmanRNN(6, 32).to(device), torch.randn(4, 3, 6, device=device)
    with rnn.rnn_cell.register_forward_hook(lambda *_: None):
        assert "Recurrence" not in rnn(x).grad_fn.name()
    assert "Recurrence" in rnn(x).grad_fn.name()


@ignore_deprecation
@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize("cell_type", [nn.RNNCell, nn.GRUCell])
def test_trace_generalizes_to_other_lengths_and_batch_sizes(cell_type, device):
    model, tokens = make_model(device), OTHER_TOKENS[:2].to(device)
    model.rnn.rnn_cell = cell_type(6, 8, device=device)
    traced = torch.jit.trace(model, TOKENS.to(device))
    torch.testing.assert_close(traced(tokens), compute_expected("classifier", model, tokens))
    with_lengths = torch.jit.trace(model, (TOKENS.to(device), torch.tensor([4, 2, 5])))
    torch.testing.assert_close(with_lengths(tokens, torch.tensor([1, 5])), traced(tokens))
    traced_rnn = torch.jit.trace(model.rnn, model.emb(TOKENS.to(device)).detach())
    torch.testing.assert_close(traced_rnn(model.emb(tokens)), loop_over_cell(model, tokens))
    with pytest.raises(RuntimeError, match="Expected 5 elements"):
        traced(tokens.repeat(1, 2))


class PackedRNN(nn.Module):
    def __init__(self, rnn):
        super().__init__()
        self.rnn = rnn

    def forward(self, rows, batch_sizes):
        return self.rnn.forward_packed(PackedSequence(rows, batch_sizes))


@ignore_deprecation
@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
def test_packed_trace_generalizes_to_other_batch_sizes(device):
    model = make_model(device)
    example, other = (
        pack(model.emb(tokens.to(device)).detach(), tokens)[:2] for tokens in (TOKENS, OTHER_TOKENS)
    )
    traced = torch.jit.trace(PackedRNN(model.rnn), example)
    expected = compute_expected("packed", model, OTHER_TOKENS.to(device))
    torch.testing.assert_close(traced(*other), expected)


def compute_per_sample_gradients(module, *batched, shared=()):
    def compute_loss(parameters, *sample):
        return torch.func.functional_call(module, parameters, (*sample, *shared)).square().sum()

    parameters = {name: value.detach() for name, value in module.named_parameters()}
    in_dims = (None, *[0] * len(batched))
    return list(torch.vmap(torch.func.grad(compute_loss), in_dims)(parameters, *batched).values())


def compute_expected_gradients(method, model, module, samples):
    losses = [compute_expected(method, model, tokens).square().sum() for tokens in samples]
    gradients = [torch.autograd.grad(loss, list(module.parameters())) for loss in losses]
    return [torch.stack(parts) for parts in zip(*gradients, strict=True)]


@pytest.mark.parametrize("case", ["inferred_lengths", "given_lengths", "padded", "packed"])
@pytest.mark.parametrize("hooked", [False, True])
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_per_sample_gradients_match_the_loop(case, hooked, device):
    model, samples = make_model(device), TOKENS[:, None].to(device)
    if hooked:
        CELL_CHANGES["forward_hook"](model.rnn.rnn_cell)
    if case == "padded":
        actual = compute_per_sample_gradients(model.rnn, model.emb(samples).detach())
        expected = compute_expected_gradients(case, model, model.rnn, samples)
    elif case == "packed":
        samples = torch.stack([TOKENS, TOKENS.clamp(max=4)]).to(device)
        packed = [pack(model.emb(tokens).detach(), tokens) for tokens in samples]
        rows, sizes = torch.stack([p.data for p in packed]), packed[0].batch_sizes
        actual = compute_per_sample_gradients(PackedRNN(model.rnn), rows, shared=[sizes])
        expected = compute_expected_gradients(case, model, model.rnn, samples)
    else:
        lengths = [(samples != 0).sum(2)] if case == "given_lengths" else []
        actual = compute_per_sample_gradients(model, samples, *lengths)
        expected = compute_expected_gradients("classifier", model, model, samples)
    torch.testing.assert_close(actual, expected)


def test_invalid_lengths_are_refused_under_vmap():
    with pytest.raises(ValueError, match="from 1 to 5, got 0"):
        torch.vmap(make_model("cpu"))(TOKENS[:, None], torch.tensor([[4], [0], [5]]))


@pytest.mark.parametrize("hooked", [False, True])
def test_nan_in_padding_does_not_reach_the_gradients(hooked, device):
    rnn, x = make_model(device).rnn, torch.randn(2, 3, 6, device=device)
    if hooked:
        CELL_CHANGES["forward_hook"](rnn.rnn_cell)
    expected = torch.autograd.grad(rnn(x, lengths=[1, 3]).sum(), list(rnn.parameters()))
    x[0, 1:] = torch.nan
    actual = torch.autograd.grad(rnn(x, lengths=[1, 3]).sum(), list(rnn.parameters()))
    torch.testing.assert_close(actual, expected)
