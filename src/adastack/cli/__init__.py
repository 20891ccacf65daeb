"""The `adastack` command.

Each command is one file in `commands`, listed in `app`. So that `--help` is quick, those files and
`options` import Polars, NumPy and the estimators only inside functions.
"""

from adastack.cli.app import main

__all__ = ["main"]
