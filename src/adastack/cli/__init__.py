"""The `adastack` command.

Each command is one file in `commands`, listed in `app`. Data passes through the folders in order:
`arguments` (what the user typed), `tables` (a file's rows and names), `cells` (parsers for their
text), `training` or `prediction`, and `results`. `cluster` runs the middle stages on Dask,
`warming` holds the fits of `warmup`, and `precompiling` gives the first `fit` a head start.

So that `--help` is quick, `commands` and `arguments` import Polars, NumPy and the estimators only
inside functions.
"""

from adastack.cli.app import main

__all__ = ["main"]
