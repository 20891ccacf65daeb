"""Cross-validation, for the stacks, the Auto estimators, the boosters and the command alike.

The stages, in order:

1. `data` holds the checked rows.
2. `splitters` divides them into training and test rows.
3. `fitting` fits one estimator, of any library, on one fold.
4. `running` makes all those fits in parallel, and gathers their out-of-fold predictions.
5. `metrics`, `scorers`, `correlation` and `leaderboard` judge and show the predictions.
"""
