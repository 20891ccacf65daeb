"""The units of an explanation, and Shapley values of what `predict` returns.

Trees explain the raw prediction. A regressor may then take its exponential, sort its quantiles and
clip it, and the values follow each of those steps, so that they always make up the prediction.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel
from sklearn.base import is_classifier

from adastack._utils.threads import thread_count
from adastack.boosting.calibration.logits import calibrated_logits
from adastack.explain.models import NotExplainableError, bounds_of, has_log_link
from adastack.explain.treeshap import shapley_values
from adastack.model.predict import predict

_SCALES = ("score", "log_odds", "factor", "log")


def check_scale(model: Any, scale: str) -> None:
    if scale not in _SCALES:
        raise ValueError(
            f"scale must be 'score' or 'log_odds' or, on a log link, 'factor' or 'log'. "
            f"Got {scale!r} instead."
        )
    if scale == "log_odds" and not is_classifier(model):
        raise NotExplainableError(
            "A regressor has no log-odds. With scale='score', values are in the target's units."
        )
    if scale in ("factor", "log") and not has_log_link(model):
        raise NotExplainableError(
            f"scale={scale!r} is for a regressor on a log link, whose effects multiply. This "
            "model's effects add up: use scale='score'."
        )


def additive_scale(model: Any) -> str:
    """The scale on which the trees add up: log-odds, logarithms or the target's own units."""
    return "log_odds" if is_classifier(model) else "log" if has_log_link(model) else "score"


def scale_factor(model: Any, scale: str) -> float:
    """The factor from a model's raw predictions to log-odds, if that is the `scale`, or else 1."""
    check_scale(model, scale)
    return float(model.probability_scale_) if scale == "log_odds" else 1.0


def scaled_shapley_values(
    model: Any, matrix: Any, players: NDArray[np.intp], scale: str
) -> NDArray[np.float64]:
    """As `shapley_values`, but of the model's prediction, and on this `scale`."""
    factor, n_threads = scale_factor(model, scale), thread_count(model.n_jobs)
    values = shapley_values_of_columns(model, matrix, players)
    if is_classifier(model):
        values = values if factor == 1 else np.multiply(values, factor, out=values)
        if scale == "log_odds" and model.probability_offset_.any():
            # The baseline also takes the lift that keeps a row's predicted class the likeliest.
            raw = predict(model.ensemble_, matrix, n_threads)
            values[:, -1] -= raw * factor
            values[:, -1] += calibrated_logits(raw, factor, model.probability_offset_)
        return values
    if values.shape[2] > 1:
        order = predict(model.ensemble_, matrix, n_threads).argsort(axis=1, kind="stable")
        values = np.take_along_axis(values, order[:, np.newaxis], axis=2)
    bounds = np.array(bounds_of(model))
    if has_log_link(model):
        with np.errstate(divide="ignore"):
            bounds = np.log(bounds.clip(0))
    if np.isfinite(bounds).any():
        _shrink_to_bounds(values, *bounds)
    if has_log_link(model) and scale == "score":
        _to_target_units(values)
    return np.exp(values, out=values) if scale == "factor" else values


def shapley_values_of_columns(
    model: Any, matrix: Any, players: NDArray[np.intp], output: int | None = None
) -> NDArray[np.float64]:
    """As `shapley_values`, of the model's raw prediction.

    The features of the same several columns are one more player, whose value those share.
    """
    n_threads = thread_count(model.n_jobs)
    interactions = {at: tuple(sorted(own)) for at, own in model.schema_.interactions.items()}
    if not interactions:
        return shapley_values(model.ensemble_, matrix, players, n_threads, output)
    n_players, players = players.max() + 1, players.copy()
    player_of = {own: at for at, own in enumerate(dict.fromkeys(interactions.values()), n_players)}
    players[list(interactions)] = [player_of[own] for own in interactions.values()]
    values = shapley_values(model.ensemble_, matrix, players, n_threads, output)
    for columns, player in player_of.items():
        for column in columns:
            values[:, players[column]] += values[:, player] / len(columns)
    return np.delete(values, list(player_of.values()), axis=1)


def _shrink_to_bounds(values: NDArray[np.float64], low: float, high: float) -> None:
    """Shrink all of a clipped row's effects by one ratio, so that they end at the bound."""
    totals, baseline = values.sum(axis=1), values[:, -1]
    reach, wanted = totals - baseline, totals.clip(low, high) - baseline.clip(low, high)
    values[:, :-1] *= np.divide(wanted, reach, out=np.ones_like(reach), where=reach != 0)[:, None]
    baseline.clip(low, high, out=baseline)


def _to_target_units(values: NDArray[np.float64]) -> None:
    """Share out the prediction less the baseline in proportion to the logarithms of the factors."""
    baseline = np.exp(values[:, -1])
    values[:, :-1] *= (baseline * exprel(values[:, :-1].sum(axis=1)))[:, np.newaxis]
    values[:, -1] = baseline
