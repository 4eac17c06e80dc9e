"""The modules of Rao and McMahan's chapter 6, with the book's signatures and state-dict keys."""

from elman.errors import require_extra

require_extra("train", "torch")

from elman.nn.gather import column_gather  # noqa: E402
from elman.nn.rnn import ElmanRNN  # noqa: E402
from elman.nn.surname_classifier import SurnameClassifier  # noqa: E402

__all__ = ["ElmanRNN", "SurnameClassifier", "column_gather"]
