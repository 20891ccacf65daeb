"""`--scheduler`: the command on a Dask cluster, whose workers read the Parquet files."""

import adastack.dask  # noqa: F401  (without the extra, it says what to install)
from adastack.cli.cluster.connection import connect

__all__ = ["connect"]
