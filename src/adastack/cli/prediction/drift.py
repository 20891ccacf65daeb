"""Measure a table's drift from a model's training rows, a batch of rows at a time."""

import polars as pl

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import count, show, some, working
from adastack.cli.prediction.features import FeatureReader
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.tables import Table
from adastack.explain.drift import DriftCounter
from adastack.explain.formatting import text_table


def measure_drift(model: SavedModel, table: Table, dialect: Dialect) -> tuple[pl.DataFrame, int]:
    """Return what `explain.drift` gives for the columns that the model reads, and the row count."""
    counter = DriftCounter(model.estimator)
    features, n_rows = FeatureReader(model, table, dialect), 0
    with working("Comparing") as reach:
        for rows in table.batches():
            counter.add(features.read(rows))
            n_rows += rows.height
            reach(table.share_read())
    return counter.table().filter(~pl.col("feature").is_in(list(features.unread))), n_rows


def show_drift(found: pl.DataFrame) -> None:
    drifted = found.filter("drifted")
    named = f": {some(drifted['feature'])}" if drifted.height else ""
    show("Drifted", f"{drifted.height or 'none'} of {count(found.height, 'column')}{named}")
    rows = [
        [
            row["feature"],
            row["change"] or "",
            f"{row['psi']:.3f}",
            *(_percent(row[name]) for name in ("missing_in_fit", "missing", "new_levels")),
        ]
        for row in found.iter_rows(named=True)
    ]
    header = ["feature", "change", "PSI", "missing in fit", "missing", "new levels"]
    print(f"\n{text_table(header, rows, n_left=2)}")
    print("\nPSI is the population stability index: under 0.1 is stable, and over 0.25 is large.")


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
