"""Calibration: from a classifier's raw predictions to logits that can be trusted on new rows.

`calibrator` finds raw predictions like those of new rows, by a proxy model or by `optimism`.
`choice` fits a scale to them and perhaps an offset, by `PlattLoss`. `logits` applies the two, and
`stumps` predicts a sample quickly.
"""

from adastack.boosting.calibration.calibrator import Calibrator, calibrate
from adastack.boosting.calibration.choice import Calibration

__all__ = ["Calibration", "Calibrator", "calibrate"]
