"""Recognise exports by their columns, and resolve the standard column names in them."""

from elman.tables.column_names import get_column_key
from elman.tables.table import Table, normalize_column_name

# By standard name: the keys of the columns in Scopus, Web of Science, OpenAlex and PubMed exports,
# in order of preference.
_EXPORT_COLUMNS = {
    "authors": (
        *("authorfullnames", "af", "authorshipsauthordisplayname", "authorshipsrawauthorname"),
        *("authors", "au", "author"),
    ),
    "year": ("year", "py", "publicationyear", "pubyear"),
    "title": ("title", "ti", "articletitle", "documenttitle", "displayname"),
    "source": ("sourcetitle", "so", "primarylocationsourcedisplayname", "journalbook"),
    "doi": ("doi", "di"),
    "type": ("documenttype", "dt", "type"),
}


def resolve_export_columns(table: Table) -> None:
    """If `table` is an export, set its aliases, and its fullest author column as the default."""
    indices = {get_column_key(name): index for index, name in enumerate(table.columns)}
    matches = {
        name: found
        for name, keys in _EXPORT_COLUMNS.items()
        if (found := [indices[key] for key in keys if key in indices])
    }
    authors = matches.pop("authors", [])
    # A column such as "author" or "af" is no evidence by itself.
    if not authors or not (len(authors) > 1 or matches.keys() & {"year", "title"}):
        return
    head = table.peek_batch()
    # Older records have only the abbreviated names.
    counts = [len(list(filter(None, head.column(index)[:5_000].to_pylist()))) for index in authors]
    best = next(
        index for index, count in zip(authors, counts, strict=True) if count >= max(counts) / 2
    )
    table.default_column = best
    names = set(map(normalize_column_name, table.columns))
    aliases = {name: found[0] for name, found in matches.items()} | {"authors": best}
    table.aliases = {name: index for name, index in aliases.items() if name not in names}
