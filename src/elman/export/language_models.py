"""The language models' sums, as ONNX operators. The graph hashes their n-grams itself."""

import numpy as np

from elman.export.graph import FLOAT, INT64, UINT64, Graph
from elman.model.network import LanguageModels
from elman.preprocessing.hashing import HASH_MULTIPLIER
from elman.preprocessing.vocabulary import BEGIN, END
from elman.runtime.array_types import Array


def add_language_model_sums(
    graph: Graph, models: LanguageModels, characters: str, lengths: str
) -> str:
    """`characters` are the ids of the texts (batch, time), without boundary tokens."""
    lengths = graph("Unsqueeze", graph("Cast", lengths, to=INT64), [1])
    keys, present = _add_ngram_keys(
        graph, graph("Cast", characters, to=INT64), lengths, models.max_order
    )
    # From here on, one item for each n-gram of each text, without the padding.
    where = graph("Transpose", graph("NonZero", present))
    ranks, found = _add_binary_search(graph, models.keys, graph("GatherND", keys, where))
    sizes = graph("Where", found, graph("Cast", graph("Gather", models.sizes, ranks), to=INT64), 0)
    # Then one for each of their values.
    offsets = np.arange(int(models.sizes.max()))
    cells = graph("NonZero", graph("Less", offsets, graph("Unsqueeze", sizes, [1])))
    ngram_indices, offset = graph("Gather", cells, 0), graph("Gather", cells, 1)
    starts = (np.cumsum(models.sizes, dtype=np.int64) - models.sizes).astype(np.int32)
    firsts = graph("Cast", graph("Gather", starts, ranks), to=INT64)
    indices = graph("Add", graph("Gather", firsts, ngram_indices), offset)
    labels = graph("Cast", graph("Gather", models.labels, indices), to=INT64)
    targets = graph(
        "Mul", graph("Gather", graph("Gather", where, 0, axis=1), ngram_indices), len(models.unseen)
    )
    unseen = graph("Mul", graph("Cast", lengths, to=FLOAT), models.unseen)
    sums = graph(
        "ScatterElements",
        graph("Reshape", unseen, [-1]),
        graph("Add", targets, labels),
        graph("Cast", graph("Gather", models.values, indices), to=FLOAT),
        reduction="add",
    )
    return graph("Reshape", sums, [-1, len(models.unseen)])


def _add_ngram_keys(graph: Graph, characters: str, lengths: str, max_order: int) -> tuple[str, str]:
    """Both (batch, n-grams): a key for each start and length, and whether the text has it."""
    tokens = graph("Pad", characters, [0, 1, 0, max_order], BEGIN)
    columns = graph("Range", 0, graph("Gather", graph("Shape", tokens), 1), 1)
    tokens = graph("Where", graph("Greater", columns, lengths), END, tokens)
    starts = graph("Slice", columns, [0], [-max_order])

    def get_high_half(state: str) -> str:
        upper = graph("BitShift", graph("Cast", state, to=UINT64), np.uint64(32), direction="RIGHT")
        return graph("Cast", upper, to=INT64)

    keys, present, state = [], [], graph.add_constant(0)
    for last in range(max_order):  # int64 wraps around as uint64 does
        token = graph("Gather", tokens, graph("Add", starts, last), axis=1)
        state = graph("Add", graph("BitwiseXor", state, get_high_half(state)), token)
        state = graph("Mul", state, HASH_MULTIPLIER.view(np.int64))
        keys.append(get_high_half(state))
        is_valid = graph("Less", graph("Add", starts, last - 2), lengths)
        if not last:
            is_valid = graph(
                "And", graph("Greater", starts, 0), graph("LessOrEqual", starts, lengths)
            )
        present.append(is_valid)
    return graph("Concat", *keys, axis=1), graph("Concat", *present, axis=1)


def _add_binary_search(graph: Graph, table: Array, keys: str) -> tuple[str, str]:
    """Bisect the ascending `table`: each key's rank, and whether it is there."""
    stored = graph.add_constant(table)

    def get_keys(ranks: str) -> str:
        return graph("Cast", graph("Gather", stored, ranks), to=INT64)

    ranks = graph.add_constant(0)
    for bit in reversed(range(len(table).bit_length())):
        candidates = graph("Min", graph("Add", ranks, 1 << bit), len(table) - 1)
        ranks = graph("Where", graph("LessOrEqual", get_keys(candidates), keys), candidates, ranks)
    return ranks, graph("Equal", get_keys(ranks), keys)
