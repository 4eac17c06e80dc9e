"""The comparison key of a label."""

import unicodedata


def normalize_label(label: str) -> str:
    """Return a key that is equal for labels that differ only in case, spaces or Unicode form."""
    return unicodedata.normalize("NFC", " ".join(label.split()).casefold())
