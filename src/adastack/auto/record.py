"""The leaderboard as the record of a fit's choices, which `refit` reads back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adastack.auto.boosters.search import BoosterResult
from adastack.auto.boosters.settings import is_of_booster, public_class, public_parameters
from adastack.auto.preparation.dataset import CVDataset, RawPredictions, Vector
from adastack.validation.leaderboard import Leaderboard


def leaderboard_of(
    dataset: CVDataset,
    models: Sequence[Any],
    weights: Vector,
    score: Callable[[RawPredictions], float],
) -> Leaderboard:
    """Return a row for each booster and member, the best first."""
    rows: list[dict[str, Any]] = []
    for model, weight in zip(models, weights.tolist(), strict=True):
        if isinstance(model, BoosterResult):
            estimator, params = public_class(dataset), public_parameters(dataset, model.candidate)
        else:
            estimator, params = model.settings
        rows.append(
            {
                "model": model.name,
                "score": score(dataset.oof_baselines + model.margins),
                "weight": weight,
                "seconds": model.seconds,
                "estimator": estimator,
                "params": params,
            }
        )
    return Leaderboard(sorted(rows, key=lambda row: -row["score"]))


def rows_to_repeat(leaderboard: Leaderboard) -> list[dict[str, Any]]:
    """Those with a weight. Every fit has a booster, so the best one stays even without."""
    boosters = [row for row in leaderboard if is_of_booster(row["params"])]
    members = [row for row in leaderboard if row["weight"] > 0 and row not in boosters]
    return [*([row for row in boosters if row["weight"] > 0] or boosters[:1]), *members]


def same_weights(leaderboard: Leaderboard, models: Sequence[Any]) -> Vector:
    """The models' earlier weights. That of a member which no longer suits is shared out."""
    weight_of = dict(zip(leaderboard["model"], leaderboard["weight"], strict=True))
    weights = np.array([weight_of.pop(model.name) for model in models])
    if not (lost := sum(weight_of.values())):
        return weights
    shares = weights if weights.any() else np.ones(len(weights))
    return weights + lost * shares / shares.sum()
