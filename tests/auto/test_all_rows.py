import time

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.model_selection import ShuffleSplit

import adastack
from adastack import AutoBoostClassifier, AutoBoostRegressor
from adastack.auto.boosters import candidates
from adastack.auto.boosters.refit import refit_boosters
from adastack.auto.boosters.search import try_first_booster
from adastack.auto.runner import AutoRunner
from adastack.validation.splitters import plan


def test_the_rows_of_a_holdout_are_learned_too(monkeypatch):
    monkeypatch.setattr(plan, "MOST_ROWS_TO_CROSS_VALIDATE", 100)
    X, y = make_friedman1(600, random_state=0)
    model = AutoBoostRegressor(random_state=0).fit(X, y)
    held = np.isfinite(model.oof_predictions_)
    assert np.std(model.predict(X[held]) - y[held]) < 0.6 * -model.cv_score_


@pytest.mark.parametrize(
    ("cv", "seconds", "weight", "n_ensembles"),
    [(3, np.inf, 1, 1), (3, np.inf, 0, 3), (3, 0, 1, 3), (ShuffleSplit(2), 0, 1, 1)],
)
def test_a_refit_needs_a_weight_and_time_or_unseen_rows(cv, seconds, weight, n_ensembles, quick):
    X, y = make_friedman1(2_000, random_state=0)
    setup = AutoBoostRegressor(cv=cv, random_state=0)._set_up(X, y, None, None)
    booster = try_first_booster(setup.search_space, AutoRunner(prefer_threads=True))
    runner = AutoRunner(prefer_threads=True, deadline=time.time() + seconds)
    (kept,) = refit_boosters(setup.dataset, [booster], [weight], runner)
    assert len(kept.ensembles) == n_ensembles
    assert kept.margins is booster.margins


def test_titanics_file_is_small(titanic, tmp_path):
    adastack.save(AutoBoostClassifier(random_state=0).fit(*titanic), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 300_000


def test_a_pilot_gives_a_noisy_table_smaller_trees_and_more_penalty(monkeypatch):
    monkeypatch.setattr(candidates, "MOST_ROWS_IF_MEDIUM", 1_000)
    monkeypatch.setattr(candidates, "_LEAST_ROWS_A_LEAF", 10)
    chosen = []
    for noise in (0.0, 10.0):
        X, y = make_friedman1(3_000, noise=noise, random_state=0)
        space = AutoBoostRegressor(cv=2, random_state=0)._set_up(X, y, None, None).search_space
        pilot = try_first_booster(space, AutoRunner(prefer_threads=True))
        assert pilot.name.endswith("pilot")
        chosen.append(space.later_candidates(pilot.candidate.params.n_rounds, pilot.loss)[0].params)
    clean, noisy = chosen
    assert clean.tree.max_leaf_nodes > noisy.tree.max_leaf_nodes
    assert clean.tree.l2 < noisy.tree.l2
    assert clean.learning_rate > noisy.learning_rate
