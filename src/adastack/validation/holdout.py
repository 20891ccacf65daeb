"""The former home of `hold_out`, until its callers import it from `splitters`."""

from adastack.validation.splitters.holdout import hold_out

__all__ = ["hold_out"]
