"""`GradientBoostingClassifier` and `GradientBoostingRegressor`."""
