"""Label counts of the texts seen in training, looked up by hash.

For such a text, p = (counts + concentration * network) / (total count + concentration).
"""

from dataclasses import dataclass

import numpy as np

from elman.preprocessing.hashing import compute_buckets, hash_texts
from elman.preprocessing.normalization import TokenizedTexts
from elman.runtime.array_types import Array
from elman.runtime.stored_fields import stored_as

# A stored byte k stands for the count 2^(k / 8 - 12).
COUNT_VALUES = np.exp2(np.arange(256) / 8 - 12).astype(np.float32)
ENTRIES_PER_BUCKET = 6  # entries on average


def compute_text_hashes(texts: TokenizedTexts) -> Array:
    """The hash of each whole text."""
    hashes = np.empty(len(texts.status), np.uint64)
    hash_texts(texts.tokens, texts.starts, hashes)
    return hashes


def get_label_bit_count(classes: int) -> int:
    return (classes - 1).bit_length()


@dataclass(frozen=True)
class CountTable:
    """Entries for pairs of text and label, grouped by `get_bucket(hash, len(sizes))`."""

    sizes: Array = stored_as("sizes")  # uint16: the entries in each bucket
    entries: Array = stored_as("entries")  # uint32: the hash's low half; its lowest `bits`: label
    counts: Array = stored_as("counts")  # uint8
    concentration: float = stored_as("strength")
    bits: int = stored_as("bits")
    public: bool = stored_as("public")  # the texts are public, so a fine-tuned model may keep them

    @classmethod
    def from_counts(
        cls,
        hashes: Array,
        labels: Array,
        counts: Array,
        *,
        classes: int,
        concentration: float,
        public: bool = False,
        like: "CountTable | None" = None,
    ) -> "CountTable":
        """Where some of `hashes` come from `CountTable.hashes`, pass that table as `like`."""
        bucket_count = len(like.sizes) if like else len(hashes) // ENTRIES_PER_BUCKET + 1
        bits = max(get_label_bit_count(classes), like.bits if like else 0)
        bucket_indices = compute_buckets(hashes, bucket_count)
        order = np.argsort(bucket_indices, kind="stable")
        entries = hashes.astype(np.uint32) >> bits << bits | labels.astype(np.uint32)
        codes = np.clip(np.rint(8 * (np.log2(counts) + 12)), 0, 255).astype(np.uint8)
        sizes = np.bincount(bucket_indices, minlength=bucket_count).astype(np.uint16)
        return cls(sizes, entries[order], codes[order], concentration, bits, public)

    def labels(self) -> Array:
        return self.entries & (1 << self.bits) - 1

    def hashes(self) -> Array:
        """Each entry's hash, as far as it is stored."""
        return self._join_hashes(np.repeat(np.arange(len(self.sizes)), self.sizes), self.entries)

    def truncate_hashes(self, hashes: Array) -> Array:
        """What `hashes()` would give for the texts of these whole hashes."""
        return self._join_hashes(compute_buckets(hashes, len(self.sizes)), hashes.astype(np.uint32))

    def _join_hashes(self, bucket_indices: Array, lows: Array) -> Array:
        highs = -(
            -(bucket_indices << 32) // len(self.sizes)
        )  # the smallest that maps to the bucket
        return np.asarray(highs.astype(np.uint64) << 32 | lows >> self.bits << self.bits)
