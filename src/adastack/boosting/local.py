"""The two ends of a fit on rows in this process: what the loop needs, and the model it leaves."""

from functools import partial
from typing import Any

from adastack._jit.thread_pool import ThreadPool
from adastack.boosting.assembly import assemble, assemble_foreign
from adastack.boosting.data.shard import Shard
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.learners.foreign import ForeignLearner
from adastack.boosting.learners.tree import TreeLearner
from adastack.boosting.loop import BoostingResult, LearnerFactory
from adastack.boosting.params import BoostingParams
from adastack.engine import BinnedData, bin_matrix


def prepare(
    data: TrainingSet, params: BoostingParams, pool: ThreadPool, binned: BinnedData | None = None
) -> tuple[Shard, LearnerFactory]:
    """Return the shard and the kind of learner. For built-in trees, bin X unless that is done."""
    if params.tree is not None and binned is None:
        edge_rows = data.training_rows() if params.max_bins else None
        binned = bin_matrix(data.matrix(), data.n_categories, params.max_bins, pool, edge_rows)
    shard = Shard(binned, data.y, data.sample_weight, pool, data.held_out)
    if data.training_order is not None:
        shard.training_order = data.training_order
    return shard, TreeLearner if params.tree else partial(ForeignLearner, data.parts, data.classes)


def ensemble_of(result: BoostingResult, params: BoostingParams, data: TrainingSet) -> Any:
    if params.tree is None:
        return assemble_foreign(result, params, data.classes)
    return assemble(result, params, data.n_categories > 0)
