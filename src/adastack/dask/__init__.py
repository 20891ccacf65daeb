"""AdaBoost on Dask arrays and frames, for tables that no one machine holds.

The boosting loop, its algorithms and the tree grower are those of one machine, and run in the
client. This package gives them their rows: `survey` and `loading` bin the partitions, `hosts` keeps
those on the workers, `cluster` sends them functions to run, and `source` adds up their histograms.
"""

try:
    import distributed  # noqa: F401
except ImportError:
    raise ImportError(
        'Running on a cluster needs Dask: in the adastack clone, pip install ".[dask]"'
    ) from None

from adastack.dask.estimators import DaskAdaBoostClassifier, DaskAdaBoostRegressor

__all__ = ["DaskAdaBoostClassifier", "DaskAdaBoostRegressor"]
