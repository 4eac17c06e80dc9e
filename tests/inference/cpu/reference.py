"""docs/model-format.md in plain Python and NumPy. It shares no code with the package."""

import json
import unicodedata
from functools import reduce

import numpy as np
from safetensors import safe_open

APOSTROPHES, HYPHENS = "’‘‛ʼʻʹ′`´΄＇", "‐‑‒–—―−"


def _replace_punctuation(text):
    return "".join(
        "'" if c in APOSTROPHES else "-" if c in HYPHENS else "i" if c == "ı" else c for c in text
    )


def _decompose_character(character):
    if character.isspace():
        return " "
    if unicodedata.category(character) in ("Cc", "Cf"):
        return ""
    components = unicodedata.normalize(
        "NFKD", _replace_punctuation(unicodedata.normalize("NFD", character))
    )
    components = _replace_punctuation(unicodedata.normalize("NFKD", components.casefold()))
    return components if len(components) <= 4 else character


def fold_text(text):
    kept, base = "", " "
    for component in "".join(map(_decompose_character, text)):
        if not unicodedata.combining(component):
            base = component
        elif "\u0370" <= base <= "\u03ff" or (base, component) == ("i", "\u0307"):
            continue
        kept += component
    return " ".join(filter(None, unicodedata.normalize("NFD", kept).split(" ")))


def hash_ids(ids):
    return reduce(lambda h, token: ((h ^ h >> 32) + token) * 0x9E3779B97F4A7C15 % 2**64, ids, 0)


def get_bucket(ids, buckets):
    return (hash_ids(ids) >> 32) * buckets >> 32


def list_ngrams(tokens, max_order):
    sizes = range(1, max_order + 1)
    runs = (tokens[first : first + n] for n in sizes for first in range(len(tokens) - n + 1))
    return [run for run in runs if run not in ([2], [3])]


def softmax(logits):
    return np.exp(logits - logits.max()) / np.exp(logits - logits.max()).sum()


class Reference:
    def __init__(self, path):
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["elman"])
            self.model, self.version = header["model"], header["format"]
            self.tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118

    def tokens(self, text):
        vocabulary = self.model["vocabulary"]
        indices = map(
            vocabulary["characters"].find, fold_text(text) if vocabulary["fold"] else text
        )
        return [2, *(4 + index if index >= 0 else 1 for index in indices), 3]

    def probabilities(self, texts):
        return np.array([self._compute_probabilities(self.tokens(text)) for text in texts])

    def _compute_probabilities(self, tokens):
        book, calibration = self.model["network"]["recipe"] == "book", self.model["calibration"]
        logits = self._book_logits(tokens) if book else self._default_logits(tokens)
        logits = logits.astype(np.float64) / calibration["temperature"]
        p = softmax(logits + self.tensors["calibration.bias"])
        if calibration["mixing"] is not None:
            p = p @ self.tensors["calibration.mixing.shares"]
        p = (1 - calibration["floor"]) * p + calibration["floor"] * self.tensors["prior"]
        if not self.model["known"]:
            return p
        counts, concentration = (
            self._look_up_counts(tokens, len(p)),
            self.model["known"]["strength"],
        )
        return (counts + concentration * p) / (counts.sum() + concentration)

    # Sums are scaled after they are formed, in float32, so that states round as the engine's do.
    def _sum_rows(self, name, rows):
        values, scales = (self.tensors[f"network.{name}.{part}"] for part in ("values", "scales"))
        return values[rows].sum(axis=0, dtype=np.float32) * scales

    def _multiply(self, vector, name):
        values, scales = (self.tensors[f"network.{name}.{part}"] for part in ("values", "scales"))
        return (vector.astype(np.float64) @ values).astype(np.float32) * scales

    def _apply_dense(self, vector, name):
        return self._multiply(vector, f"{name}.weights") + self.tensors[f"network.{name}.bias"]

    def _book_logits(self, tokens):
        state = np.zeros_like(self.tensors["network.readers.0.steps"])
        for token in tokens:
            projection = self._sum_rows("readers.0.table", [token]) + self._multiply(
                state, "readers.0.weights"
            )
            state = np.tanh(projection)
        return self._apply_dense(np.maximum(self._apply_dense(state, "hidden"), 0), "output")

    def _default_logits(self, tokens):
        pooled = np.concatenate([self._pool_states(0, tokens), self._pool_states(1, tokens[::-1])])
        buckets = len(self.tensors["network.grams.table.values"])
        network = self.model["network"]
        rows = [
            get_bucket(run, buckets) for run in list_ngrams(tokens, network["grams"]["longest"])
        ]
        bag = self._sum_rows("grams.table", rows) / np.sqrt(len(rows))
        logits = self._apply_dense(pooled, "output") + self._multiply(bag, "grams.weights")
        return logits + (self._language_logits(tokens) if network["language_models"] else 0)

    def _language_logits(self, tokens):
        settings = self.model["network"]["language_models"]
        keys, sizes, labels, values, unseen = (
            self.tensors[f"network.language_models.{name}"]
            for name in ("keys", "sizes", "labels", "values", "unseen")
        )
        sums = unseen.astype(np.float64) * (len(tokens) - 2)
        for run in list_ngrams(tokens, settings["longest"]):
            for rank in np.flatnonzero(keys == hash_ids(run) >> 32):
                first = int(sizes[:rank].sum())
                sums[labels[first:][: sizes[rank]]] += values[first:][: sizes[rank]]
        if mlp := settings["arbiter"]:
            centered = (sums - sums.mean()) * mlp["sharpness"] / max(len(tokens) - 2, 1) ** 0.5
            inputs = np.concatenate([softmax(centered), centered])
            hidden = np.maximum(self._apply_dense(inputs, "language_models.arbiter.hidden"), 0)
            sums += self._multiply(hidden, "language_models.arbiter.output")
        return sums * settings["scale"]

    def _pool_states(self, direction, tokens):
        path, orders = f"readers.{direction}", self.model["network"]["orders"]
        table, state_scales = (
            self.tensors[f"network.{path}.{n}"] for n in ("table.values", "steps")
        )
        ids = 4 + len(self.model["vocabulary"]["characters"])
        state = pooled = np.zeros_like(state_scales)
        for t in range(1, len(tokens) - 1):
            recent = [tokens[max(t - back, 0)] for back in range(orders)]
            rows = [ids + get_bucket(recent[:n], len(table) - ids) for n in range(2, orders + 1)]
            projection = self._sum_rows(f"{path}.table", [tokens[t], *rows])
            projection += self._multiply(state, f"{path}.weights")
            state = np.clip(projection * (1 / state_scales), 0, 1e6)
            if table.dtype == np.int8:
                state = np.floor(np.minimum(state, 127) + 0.5)
            pooled = np.maximum(pooled, state)
        return pooled

    def _look_up_counts(self, tokens, classes):
        sizes, entries, codes = (
            self.tensors[f"known.{name}"].tolist() for name in ("sizes", "entries", "counts")
        )
        index, modulus = get_bucket(tokens, len(sizes)), 2 ** self.model["known"]["bits"]
        counts = np.zeros(classes)
        for k in range(sum(sizes[:index]), sum(sizes[: index + 1])):
            if entries[k] // modulus == hash_ids(tokens) % 2**32 // modulus:
                counts[entries[k] % modulus] += 2 ** (codes[k] / 8 - 12)
        return counts
