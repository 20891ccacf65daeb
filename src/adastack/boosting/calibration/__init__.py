"""Calibration: from a classifier's raw predictions to logits that can be trusted on new rows.

`calibrator` finds raw predictions like those of new rows, by a proxy model or by `optimism`. It
fits a scale to them and, by `platt`, an offset. `logits` applies the two, and `stumps` predicts a
sample quickly.
"""

from adastack.boosting.calibration.calibrator import Calibration, Calibrator, calibrate

__all__ = ["Calibration", "Calibrator", "calibrate"]
