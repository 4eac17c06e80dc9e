"""Count one class's character language model, and express it as a sum over n-grams.

With interpolated Kneser-Ney smoothing, a character's probability after a context is

    p(c | context) = (discounted(context c) + backoff(context) p(c | shorter)) / total(context)

so a text's log-probability is a sum of two terms for each of its n-grams: log(backoff / total) as
a context, and log(1 + discounted / (backoff * shorter p)) as a prediction. Both are 0 in a class
that never has the n-gram, which keeps the table sparse. The terms of a forward and a backward
model are added.
"""

import math
from typing import NamedTuple

import numpy as np

from elman.kernels.jit import kernel
from elman.preprocessing.hashing import HASH_MULTIPLIER, KEY_COUNT, get_bucket, hash_tokens
from elman.preprocessing.vocabulary import BEGIN, END
from elman.runtime.array_types import Array, Float32Array

_DISCOUNT, _DISCOUNT_EXPONENT = 0.8, 0.7  # of a count n, 0.8 * n ** 0.7 is backoff mass
_MIN_BACKOFF_MASS = 0.1
_WEIGHT_EXPONENT = 0.3  # an n-gram's number of texts is stronger evidence than their weights
_PREFIX, _SUFFIX, _POSITION, _ORDER = range(4)  # columns of `_Trie.links`
_COUNT, _WEIGHT = range(2)  # columns of `_Trie.totals`


class ClassTexts(NamedTuple):
    """The concatenated texts of one class. Each array has one entry per token."""

    tokens: Array  # int32
    weights: Float32Array  # of the token's text
    shared_lengths: Array  # uint8; see `SharedNgrams.max_lengths`


class ClassTerms(NamedTuple):
    """One entry per shared n-gram of a class."""

    keys: Array  # uint32
    values: Float32Array
    counts: Float32Array
    unseen: float  # the empty context's term, which is added once per character


class _Trie(NamedTuple):
    """One row per n-gram, by ascending order. Row 0 is the empty n-gram."""

    links: Array  # int32: the n-gram without its last token, without its first; an occurrence
    totals: Float32Array  # the number of occurrences, and the sum of their weights


def compute_class_terms(texts: ClassTexts, max_order: int, vocabulary_size: int) -> ClassTerms:
    capacity = len(texts.tokens) * max_order + 1
    trie = _Trie(np.empty((capacity, 4), np.int32), np.empty((capacity, 2), np.float32))
    node_count = _build_trie(texts, max_order, trie)
    trie = _Trie(trie.links[:node_count], trie.totals[:node_count])
    return ClassTerms(*_list_terms(texts, trie, _smooth_counts(texts, trie, vocabulary_size)))


@kernel
def _build_trie(texts: ClassTexts, max_order: int, trie: _Trie) -> int:
    """Count the n-grams whose prefix or suffix is shared; no other affects a shared one's terms."""
    tokens, shared, links, totals = texts.tokens, texts.shared_lengths, trie.links, trie.totals
    nodes = np.zeros(len(tokens) + 1, np.int32)  # per position, of the previous order; -1 for none
    slots = np.zeros(2 * len(tokens) + 1, np.int32)  # open addressing; earlier orders are free
    links[0], totals[0] = 0, 0
    node_count = 1
    for order in range(1, max_order + 1):
        first_node = node_count
        for position in range(len(tokens) - order + 1):
            prefix, suffix = nodes[position], nodes[position + 1]
            token = tokens[position + order - 1]
            if order > 1 and (
                min(prefix, suffix) < 0
                or token == BEGIN
                or max(shared[position], shared[position + 1]) < order - 1
            ):
                nodes[position] = -1
                continue
            state = (np.uint64(prefix) << np.uint64(32) | np.uint64(token)) * HASH_MULTIPLIER
            slot = int(get_bucket(state, len(slots)))
            node = slots[slot]
            while node >= first_node:
                has_links = links[node, _PREFIX] == prefix and links[node, _SUFFIX] == suffix
                if has_links and (order > 1 or tokens[links[node, _POSITION]] == token):
                    break
                slot = slot + 1 if slot + 1 < len(slots) else 0
                node = slots[slot]
            if node < first_node:
                node, slots[slot] = node_count, node_count
                node_count += 1
                links[node, _PREFIX], links[node, _SUFFIX] = prefix, suffix
                links[node, _POSITION], links[node, _ORDER] = position, order
                totals[node, _COUNT] = totals[node, _WEIGHT] = 0
            totals[node, _COUNT] += 1
            totals[node, _WEIGHT] += texts.weights[position]
            nodes[position] = node
    return node_count


@kernel
def _smooth_counts(texts: ClassTexts, trie: _Trie, vocabulary_size: int) -> Array:
    """Return the exponential of each shared node's terms, summed over both directions."""
    links, totals, node_count = trie.links, trie.totals, len(trie.links)
    ratios, weights = np.ones(node_count), np.ones(node_count, np.float32)
    for node in range(1, node_count):
        if totals[node, _WEIGHT] != totals[node, _COUNT]:
            mean = totals[node, _WEIGHT] / totals[node, _COUNT]
            weights[node] = mean ** np.float32(_WEIGHT_EXPONENT)
    discounts = _DISCOUNT * np.arange(min(node_count, 256)) ** _DISCOUNT_EXPONENT
    discounted, probabilities = np.empty(node_count, np.float32), np.empty(node_count)
    probabilities[0] = 1 / vocabulary_size
    for context, shorter in ((_PREFIX, _SUFFIX), (_SUFFIX, _PREFIX)):
        continuation_counts = np.zeros(node_count, np.int32)
        for node in range(1, node_count):
            continuation_counts[links[node, shorter]] += 1
        masses = np.full((node_count, 2), _MIN_BACKOFF_MASS, np.float32)  # total, backoff
        for node in range(1, node_count):
            count = np.int64(continuation_counts[node])
            if count == 0:  # a longest or an initial n-gram
                count = np.int64(totals[node, _COUNT])
            is_tabulated = count < len(discounts)
            discount = discounts[count] if is_tabulated else _DISCOUNT * count**_DISCOUNT_EXPONENT
            discounted[node] = (count - discount) * weights[node]
            masses[links[node, context], 0] += count * weights[node]
            masses[links[node, context], 1] += discount * weights[node]
        ratios[0] *= masses[0, 1] / masses[0, 0]
        for node in range(1, node_count):
            if links[node, _ORDER] <= max(texts.shared_lengths[links[node, _POSITION]], 1):
                parent = links[node, context]
                fallback = masses[parent, 1] * probabilities[links[node, shorter]]
                probabilities[node] = (discounted[node] + fallback) / masses[parent, 0]
                ratios[node] *= (
                    (1 + discounted[node] / fallback) * masses[node, 1] / masses[node, 0]
                )
            else:
                probabilities[node] = 1
    return ratios


@kernel
def _list_terms(texts: ClassTexts, trie: _Trie, ratios: Array) -> tuple[Array, Array, Array, float]:
    keys, count = np.empty(len(ratios), np.uint32), 0
    values, counts = np.empty(len(ratios), np.float32), np.empty(len(ratios), np.float32)
    for node in range(1, len(ratios)):
        position, order = trie.links[node, _POSITION], trie.links[node, _ORDER]
        is_boundary = order == 1 and BEGIN <= texts.tokens[position] <= END
        if order <= texts.shared_lengths[position] and not is_boundary:
            state = hash_tokens(texts.tokens, position, position + order)
            keys[count], values[count] = get_bucket(state, KEY_COUNT), math.log(ratios[node])
            counts[count] = trie.totals[node, _COUNT]
            count += 1
    return keys[:count].copy(), values[:count].copy(), counts[:count].copy(), math.log(ratios[0])
