"""Matplotlib plots of models. Each takes `ax=`, and returns the axes that it drew on."""

from adastack.plot.bars import importances
from adastack.plot.boundary import decision_boundary
from adastack.plot.feature_effects import shapes
from adastack.plot.members import leaderboard, member_correlation, member_weights
from adastack.plot.rounds import error_by_round, learning_curves, weights_by_round

__all__ = [
    "decision_boundary",
    "error_by_round",
    "importances",
    "leaderboard",
    "learning_curves",
    "member_correlation",
    "member_weights",
    "shapes",
    "weights_by_round",
]
