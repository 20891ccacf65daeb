"""AdaBoost on Dask arrays and frames, for tables that no one machine holds.

The boosting loop, its rules and the tree grower are those of one machine, and run in the client.
This package gives them their rows: `survey` and `loading` turn partitions into bins, `hosts` keeps
those on the workers, `cluster` sends them the rules' steps, and `source` adds up their histograms.
"""

try:
    import distributed  # noqa: F401
except ImportError:
    raise ImportError("Running on a cluster needs Dask: pip install 'adastack[dask]'") from None

from adastack.dask.estimators import DaskAdaBoostClassifier, DaskAdaBoostRegressor

__all__ = ["DaskAdaBoostClassifier", "DaskAdaBoostRegressor"]
