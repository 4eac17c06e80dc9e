"""The Elman recurrence as a torch module."""

from typing import Literal

from torch import Tensor, nn
from torch.nn.modules import module as torch_module
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from elman.nn.fused import can_fuse, compute_step_offsets, run_fused
from elman.nn.gather import Lengths, validate_lengths
from elman.nn.layout import Layout
from elman.nn.loop import Cell, is_tracing, loop_packed, loop_padded, make_cell


def _get_bare_weights(cell: nn.Module) -> list[Tensor] | None:
    """Return W_ih, W_hh, b_ih and b_hh if calling `cell` would run only `nn.RNNCell`'s formula."""
    if type(cell) is not nn.RNNCell or "forward" in vars(cell) or not cell.bias:
        return None
    if (
        cell._forward_pre_hooks
        or cell._forward_hooks
        or cell._backward_pre_hooks
        or cell._backward_hooks
        or torch_module._global_forward_pre_hooks
        or torch_module._global_forward_hooks
        or torch_module._global_backward_pre_hooks
        or torch_module._global_backward_hooks
    ):
        return None
    weights = [cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh]
    return None if any(weight is None for weight in weights) else weights


class ElmanRNN(nn.Module):
    """h[t] = f(W_ih x[t] + b_ih + W_hh h[t-1] + b_hh), where f is tanh or ReLU.

    While `rnn_cell` is an `nn.RNNCell` without hooks, all steps run as one fused operation.
    Otherwise the cell is called at every step, as `rnn_cell(x[t], h[t-1])`.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        batch_first: bool = False,
        *,
        nonlinearity: Literal["tanh", "relu"] = "tanh",
    ) -> None:
        super().__init__()
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"Expected the nonlinearity 'tanh' or 'relu', got {nonlinearity!r}.")
        self.rnn_cell = nn.RNNCell(input_size, hidden_size, nonlinearity=nonlinearity)
        self.batch_first = batch_first
        self.hidden_size = hidden_size

    def forward(
        self, x_in: Tensor, initial_hidden: Tensor | None = None, *, lengths: Lengths | None = None
    ) -> Tensor:
        """Return the state at every step, laid out like `x_in`.

        :param x_in: (time, batch, input), or (batch, time, input) with `batch_first`.
        :param initial_hidden: (batch, hidden); zeros by default.
        :param lengths: the steps of each row. Later inputs are ignored, and their states are zero.
        """
        batch = x_in.shape[0 if self.batch_first else 1] if x_in.dim() == 3 else 0
        if not is_tracing():
            self._validate_shapes(x_in, 3, batch, initial_hidden)
        x = x_in.transpose(0, 1) if self.batch_first else x_in
        if lengths is not None:
            lengths = validate_lengths(lengths, batch, x.shape[0])
        states = self._run_padded(x, initial_hidden, lengths)
        return states.transpose(0, 1) if self.batch_first else states

    def forward_packed(self, x_in: PackedSequence, initial_hidden: Tensor | None = None) -> Tensor:
        """Return the states of a packed batch, as rows in the order of `x_in.data`."""
        x, sizes, initial = x_in.data, x_in.batch_sizes, initial_hidden
        tracing = is_tracing()
        if not tracing:
            self._validate_shapes(x, 2, int(sizes[0]), initial)
        if initial is not None and x_in.sorted_indices is not None:
            initial = initial[x_in.sorted_indices]
        weights = _get_bare_weights(self.rnn_cell)
        if weights and can_fuse(x, initial, weights):
            layout = Layout.from_offsets(compute_step_offsets(sizes, len(x)))
            return run_fused(x, layout, initial, weights, self.rnn_cell.nonlinearity == "relu")
        # A trace would record a list of sizes as constants.
        steps = x.tensor_split(sizes.cumsum(0)[:-1]) if tracing else x.split(sizes.tolist())
        return loop_packed(self._select_cell(weights), steps, initial, self._get_state_size())

    def _run_padded(self, x: Tensor, initial: Tensor | None, lengths: Tensor | None) -> Tensor:
        """`forward` for time-major `x` and validated `lengths`."""
        cell, (time, batch, _) = self.rnn_cell, x.shape
        if not is_tracing() and time == 0:
            return x @ x.new_zeros(x.shape[2], self._get_state_size())
        weights = _get_bare_weights(cell)
        if not (weights and can_fuse(x, initial, weights)):
            size = self._get_state_size()
            return loop_padded(self._select_cell(weights), x, initial, lengths, size)
        if lengths is not None:
            packed = pack_padded_sequence(x, lengths.cpu(), enforce_sorted=False)
            packed = packed._replace(data=self.forward_packed(packed, initial))
            return pad_packed_sequence(packed, total_length=time)[0]
        layout = Layout(time, batch)
        return run_fused(x, layout, initial, weights, cell.nonlinearity == "relu")

    def _select_cell(self, bare_weights: list[Tensor] | None) -> Cell:
        if bare_weights is None:
            return self.rnn_cell
        return make_cell(bare_weights, self.rnn_cell.nonlinearity == "relu")

    def _get_state_size(self) -> int:
        """A replacement cell may have another size, or not declare one."""
        return getattr(self.rnn_cell, "hidden_size", self.hidden_size)

    def _validate_shapes(
        self, x: Tensor, dimensions: int, batch: int, initial: Tensor | None
    ) -> None:
        input_size = getattr(self.rnn_cell, "input_size", None)
        if x.dim() != dimensions or (input_size is not None and x.shape[-1] != input_size):
            last = "" if input_size is None else f", the last of size {input_size}"
            raise ValueError(f"Expected {dimensions} dimensions{last}, got shape {tuple(x.shape)}.")
        if initial is not None and initial.shape != (expected := (batch, self._get_state_size())):
            raise ValueError(
                f"Expected initial_hidden of shape {expected}, got {tuple(initial.shape)}."
            )
