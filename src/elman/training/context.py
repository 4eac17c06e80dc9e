"""What every phase of one training run shares: seed, device, threads, progress and interruption."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from elman.errors import ElmanError, Parameter

MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


@dataclass(frozen=True)
class Progress:
    """The argument of the `progress` callback."""

    phase: str = "Preparing"
    epoch: int = 0  # 0 before the first one
    epochs: int = 0
    fraction: float = 0.0  # of all epochs
    loss: float | None = None  # the mean training loss of this epoch so far
    validation_loss: float | None = None  # after the last epoch
    accuracy: float | None = None  # on the validation rows, after the last epoch


@dataclass
class TrainingContext:
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    thread_count: int = 1
    map: MapFunction = map  # may use threads, so a task must not call it
    callback: Callable[[Progress], None] | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    progress: Progress = Progress()

    def report_progress(self, **changes: Any) -> None:
        """Update `progress` and pass it to the callback, which may raise KeyboardInterrupt."""
        self.progress = replace(self.progress, **changes)
        try:
            if self.callback:
                self.callback(self.progress)
        except KeyboardInterrupt:
            self.stop.set()


@contextmanager
def open_context(
    seed: int, device: torch.device, thread_count: int, callback: Callable[[Progress], None] | None
) -> Iterator[TrainingContext]:
    with (
        _defer_interrupt() as stop,
        _isolate_torch_state(seed, device),
        ThreadPoolExecutor(thread_count) as pool,
    ):
        map_function: MapFunction = pool.map if thread_count > 1 else map
        yield TrainingContext(seed, device, thread_count, map_function, callback, stop)


def parse_device(device: str | torch.device) -> torch.device:
    name = str(device)
    kind, _, index = name.partition(":")
    if name in ("auto", "cpu", "cpu:0"):
        return torch.device("cpu")
    if kind != "cuda" or not (index or "0").isdigit():
        raise ElmanError(f"There is no device {name!r}. Use 'cpu', 'cuda', 'cuda:N' or 'auto'.")
    if int(index or 0) >= torch.cuda.device_count():
        raise ElmanError(
            f"PyTorch does not see the device {name!r}. Pass ", Parameter("device", "cpu"), "."
        )
    return torch.device("cuda", int(index or 0))


@contextmanager
def _defer_interrupt() -> Iterator[threading.Event]:
    """Yield an event that the first SIGINT sets; a second one raises as usual.

    Raising within a step would leave other threads writing to the weights.
    """
    stop, default_handler = threading.Event(), signal.default_int_handler
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not default_handler:
        yield stop
        return

    def handle_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, default_handler)
        stop.set()

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, default_handler)


@contextmanager
def _isolate_torch_state(seed: int, device: torch.device) -> Iterator[None]:
    """Set torch's seed, defaults and one intra-op thread, and restore the caller's on exit.

    The operations are too small to split, and idle intra-op threads would spin.
    """
    thread_count, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with (
            # A device context slows every operation, so it is entered only where it is needed.
            nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu"),
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(device.type, enabled=False),
        ):
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                torch.cuda.default_generators[device.index].manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(thread_count)
        torch.set_default_dtype(dtype)
