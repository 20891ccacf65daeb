"""A stack's members other than boosters, and which of them suit a table."""

from typing import Any, NamedTuple

from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
)

from adastack.auto.study import Study


class Member(NamedTuple):
    name: str
    estimator: Any


def default_members(study: Study) -> list[Member]:
    kind = ExtraTreesClassifier if study.n_classes else ExtraTreesRegressor
    return [Member("extra trees", kind(30, random_state=study.seed))]
