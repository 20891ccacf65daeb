"""Every way in which rows are split into training and test rows.

Two facts about the rows bind a split. `grouping` tells which rows must stay on one side, and
`Data.times` that test rows must come after training rows.

- `folds`: the `Fold` that splitters return, and sums over folds.
- `from_cv`: a user's `cv`, read as scikit-learn does, and checked for leaks.
- `k_fold`: our own folds, shuffled and stratified, or forward in time.
- `plan`: the Auto estimators' choice among those.
- `holdout`: the validation rows of early stopping. `hashed` picks them on a cluster.
- `calibration_sample`: the rows on which a classifier's probabilities are calibrated.

Import from the modules: `from_cv` and `k_fold` load `sklearn.model_selection`, which a plain
booster should not wait for.
"""
