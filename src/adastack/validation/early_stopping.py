"""Early stopping: decides from validation scores when more rounds no longer help."""

import math

STOP_REASON = "early_stopping"


class EarlyStopping:
    """Follows a validation score, of which higher is better.

    Parameters
    ----------
    patience : int
        Stop after this many rounds without improvement.
    tolerance : float
        The least gain that counts as improvement, as a share of the score's size. It is relative
        so that the unit of a regression target does not matter.
    negligible : float
        A further least gain, as a share of the first score's size, for a loss that nears zero.
    patience_growth : float
        More patience for each round up to the last improvement, since late gains come slowly.

    Examples
    --------
    >>> stopping = EarlyStopping(patience=2, tolerance=0.0)
    >>> [stopping.update(n, score) for n, score in enumerate([0.5, 0.8, 0.7, 0.8], 1)]
    [False, False, False, True]
    >>> stopping.best_round
    2
    """

    def __init__(
        self, patience: int, tolerance: float, negligible: float = 0.0, patience_growth: float = 0.0
    ) -> None:
        self.scores: list[float] = []
        self.best_round = 0  # counted from 1; 0 while no score has been a number
        self._patience, self._patience_growth = patience, patience_growth
        self._tolerance, self._negligible = tolerance, negligible
        self._best = self._improved_score = -math.inf
        self._improved_round = 0

    def update(self, n_rounds: int, score: float) -> bool:
        """Record the score after `n_rounds` rounds, and return whether to stop."""
        self.scores.append(score)
        if score > self._best:
            self._best, self.best_round = score, n_rounds
        least_gain = self._tolerance * abs(score)
        if self._negligible:
            least_gain += self._negligible * abs(self.scores[0])
        if score - least_gain > self._improved_score:
            self._improved_score, self._improved_round = score, n_rounds
        patience = self._patience + self._patience_growth * self._improved_round
        return n_rounds - self._improved_round >= patience
