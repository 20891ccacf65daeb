"""The fitted members of an AutoStack, other than its boosters, as plain arrays.

scikit-learn fits most of them, but none needs it to predict, so a saved stack outlives that
library's upgrades. A `Member` holds one or more `FoldModel`s. Each scales the features with a
`FeatureScaler`, and gives them to a linear, kernel, neighbours, network or forest model.

Those five have one method, `predict(X, n_threads)`, which returns shape (rows, outputs). There is
one output for a regression, one for two classes (it is about the second), and otherwise one for
each class. `predicts_logits` tells whether a classifier's outputs are logits or probabilities.
"""

from adastack.model.members.forest import ForestModel
from adastack.model.members.kernel import KernelModel
from adastack.model.members.linear import LinearModel
from adastack.model.members.member import ArrayModel, FoldModel, Member, margins_of
from adastack.model.members.neighbours import NeighboursModel
from adastack.model.members.network import NetworkModel
from adastack.model.members.scaling import FLAG_HEIGHT, FeatureScaler

__all__ = [
    "FLAG_HEIGHT",
    "ArrayModel",
    "FeatureScaler",
    "FoldModel",
    "ForestModel",
    "KernelModel",
    "LinearModel",
    "Member",
    "NeighboursModel",
    "NetworkModel",
    "margins_of",
]
