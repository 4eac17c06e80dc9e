"""Spell Latin names in Cyrillic with two Elman networks and attention.

    python examples/transliterate.py DATA

DATA is a directory that holds transliteration_en_ru.csv.gz; see docs/examples.md.
"""

import argparse
import copy
import csv
import gzip
import random
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from elman.nn import ElmanRNN

Pair = tuple[str, str]
PAD, BOUNDARY, UNKNOWN = 0, 1, 2  # BOUNDARY is both the start and the end token
WINDOW, HEADS, POSITIONS = 5, 4, 32


class Vocabulary:
    def __init__(self, texts: list[str]) -> None:
        self.letters = ["", "\n", "?", *sorted(set("".join(texts)))]
        self.ids = {letter: index for index, letter in enumerate(self.letters)}

    def encode(self, texts: list[str]) -> Tensor:
        rows = [
            [BOUNDARY, *(self.ids.get(letter, UNKNOWN) for letter in text), BOUNDARY]
            for text in texts
        ]
        return pad_sequence([torch.tensor(row) for row in rows], batch_first=True)

    def decode(self, ids: list[int]) -> str:
        return "".join(self.letters[index] for index in ids).partition("\n")[0]


class Transliterator(nn.Module):
    """Sources in a batch must have one length, so attention needs no mask."""

    def __init__(self, pairs: list[Pair], hidden: int, embedding: int = 48) -> None:
        super().__init__()
        self.latin = Vocabulary([source for source, _ in pairs])
        self.cyrillic = Vocabulary([target for _, target in pairs])
        self.source_letters = nn.Embedding(len(self.latin.letters), embedding)
        self.target_letters = nn.Embedding(len(self.cyrillic.letters), embedding)
        self.positions = nn.Embedding(POSITIONS, hidden)
        self.window = nn.Linear(WINDOW * embedding, hidden)
        self.encoder = ElmanRNN(hidden, hidden, batch_first=True)
        self.decoder = ElmanRNN(embedding, hidden, batch_first=True)
        self.norm = nn.LayerNorm(hidden)
        self.key, self.query = nn.Linear(hidden, hidden), nn.Linear(hidden, hidden)
        self.gated_projection = nn.Linear(2 * hidden, 2 * hidden)
        self.output = nn.Linear(hidden, len(self.cyrillic.letters))
        nn.init.normal_(self.positions.weight, std=0.3)

    def encode(self, sources: list[str]) -> tuple[Tensor, Tensor, Tensor]:
        """Return attention's keys and values, and the state from which the decoder starts."""
        ids = functional.pad(self.latin.encode(sources)[:, 1:], (WINDOW // 2, WINDOW // 2))
        windows = self.source_letters(ids.unfold(1, WINDOW, 1)).flatten(2)
        local = self.window(windows).relu()  # (batch, source, hidden)
        # In reverse order, each state includes the name's suffix, which indicates its language.
        states = self.encoder(local.flip(1)).flip(1)
        values = self.norm(local + states)
        return self.key(values + self.embed_positions(0, values.shape[1])), values, states[:, 0]

    def compute_logits(
        self, states: Tensor, keys: Tensor, values: Tensor, start: int = 0
    ) -> Tensor:
        """Logits of the next letter. Attention follows the recurrence, so it needs no loop."""
        queries = self.query(states + self.embed_positions(start, states.shape[1]))
        heads = [x.unflatten(2, (HEADS, -1)).transpose(1, 2) for x in (queries, keys, values)]
        context = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        signal, gate = self.gated_projection(torch.cat([states, context], dim=2)).chunk(2, dim=2)
        logits: Tensor = self.output(signal * functional.silu(gate))
        return logits  # (batch, target, letters)

    def embed_positions(self, start: int, count: int) -> Tensor:
        return self.positions.weight[torch.arange(start, start + count).clamp(max=POSITIONS - 1)]

    def compute_loss(self, pairs: list[Pair]) -> Tensor:
        keys, values, initial_state = self.encode([source for source, _ in pairs])
        ids = self.cyrillic.encode([target for _, target in pairs])
        states = self.decoder(self.target_letters(ids[:, :-1]), initial_hidden=initial_state)
        logits = self.compute_logits(states, keys, values).flatten(0, 1)
        return functional.cross_entropy(logits, ids[:, 1:].flatten(), ignore_index=PAD)

    @torch.no_grad()
    def transliterate(self, sources: list[str]) -> list[str]:
        """Decode greedily."""
        keys, values, state = self.encode(sources)
        output_ids = torch.full((len(sources), 1), BOUNDARY)
        for step in range(2 * len(sources[0]) + 3):
            states = self.decoder(self.target_letters(output_ids[:, -1:]), initial_hidden=state)
            output_ids = torch.cat(
                [output_ids, self.compute_logits(states, keys, values, step).argmax(2)], dim=1
            )
            state = states[:, 0]
            if (output_ids[:, 1:] == BOUNDARY).any(dim=1).all():
                break
        return [self.cyrillic.decode(row) for row in output_ids[:, 1:].tolist()]


def make_batches(pairs: list[Pair], size: int = 128) -> list[list[Pair]]:
    """Shuffled batches, each with sources of one length."""
    groups = defaultdict(list)
    for pair in random.sample(pairs, len(pairs)):
        groups[len(pair[0])].append(pair)
    batches = [group[i : i + size] for group in groups.values() for i in range(0, len(group), size)]
    return random.sample(batches, len(batches))


def compute_exact_match(model: Transliterator, pairs: list[Pair]) -> float:
    correct_count = 0
    for batch in make_batches(pairs):
        predictions = model.transliterate([source for source, _ in batch])
        correct_count += sum(
            prediction == target for prediction, (_, target) in zip(predictions, batch, strict=True)
        )
    return correct_count / len(pairs)


def fit_model(
    model: Transliterator, train: list[Pair], validation: list[Pair], epochs: int
) -> None:
    """Train, and keep the epoch with the highest exact match on `validation`."""
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 4e-3, epochs * len(make_batches(train)), pct_start=0.05, anneal_strategy="linear"
    )
    best_score, best_state = -1.0, model.state_dict()
    for epoch in range(1, epochs + 1):
        for batch in make_batches(train):
            optimizer.zero_grad()
            model.compute_loss(batch).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
        score = compute_exact_match(model, validation)
        print(f"epoch {epoch}: validation exact match {score:.3f}", flush=True)
        if score > best_score:
            best_score, best_state = score, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_state)


def read_splits(path: Path) -> dict[str, list[Pair]]:
    splits = defaultdict(list)
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            splits[row["split"]].append((row["source"], row["target"]))
    return splits


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Learn to spell Latin names in Cyrillic.")
    parser.add_argument("data", type=Path, help="directory with transliteration_en_ru.csv.gz")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--hidden", type=int, default=192, help=f"a multiple of {HEADS}")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    path = options.data / "transliteration_en_ru.csv.gz"
    if not path.is_file():
        parser.error(f"{path} is missing; docs/examples.md describes it.")
    random.seed(options.seed)
    torch.manual_seed(options.seed)

    splits = read_splits(path)
    model = Transliterator(splits["train"], options.hidden)
    fit_model(model, splits["train"], splits["val"][:4000], options.epochs)
    for source, target in splits["test"][:8]:
        print(f"{source} -> {model.transliterate([source])[0]} (listed: {target})")
    print(f"test exact match {compute_exact_match(model, splits['test']):.3f}")


if __name__ == "__main__":
    main()
