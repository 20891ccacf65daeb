"""What a reviewer needs to know of how a model was built: its settings and derived features."""

from typing import Any, NamedTuple

from adastack.explain.models import score_name


class Candidate(NamedTuple):
    """A row of an Auto model's leaderboard. `settings` is a call of a public class, or empty."""

    name: str
    score: float
    weight: float
    settings: str


class Audit(NamedTuple):
    """What is empty here is unknown, or does not apply to the model."""

    settings: str
    score_name: str
    candidates: list[Candidate]
    derived: dict[str, tuple[str, ...]]
    left_out: dict[str, str]

    @classmethod
    def of(cls, model: Any) -> "Audit":
        board = model.leaderboard_ if hasattr(model, "cv_score_") else []
        candidates = [
            Candidate(row["model"], row["score"], row["weight"], _as_call(row)) for row in board
        ]
        return cls(
            " ".join(repr(model).split()),
            score_name(model) if candidates else "",
            candidates,
            getattr(model, "derived_features_", {}),
            getattr(model, "left_out_", {}),
        )


def _as_call(row: dict[str, Any]) -> str:
    if not row.get("estimator"):
        return ""
    arguments = ", ".join(f"{name}={value!r}" for name, value in (row.get("params") or {}).items())
    return f"{row['estimator']}({arguments})"
