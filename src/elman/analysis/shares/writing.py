"""Write the result of `shares` or `compare` to a table file."""

from elman.analysis.shares.results import Comparison, Shares
from elman.inference.scoring import Scorer
from elman.tables import TableWriter

_FRACTION_COLUMNS = ("share", "difference", "low", "high")


def write_result(scorer: Scorer, result: Shares | Comparison, writer: TableWriter) -> None:
    """Write `result` with the model's provenance. Outside Parquet, fractions get six decimals."""
    table = result.to_arrow()
    batch, names = table.to_batches()[0], table.column_names
    key_count = names.index("label") + 1
    numbers = {
        name: batch[name].cast("float32") if name in _FRACTION_COLUMNS else batch[name]
        for name in names[key_count:]
    }
    writer.metadata.update(scorer.provenance.to_metadata())
    writer.write(batch.select(range(key_count)), numbers)
