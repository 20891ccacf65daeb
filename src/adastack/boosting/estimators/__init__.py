"""The scikit-learn estimators: their parameters, the steps of `fit`, and prediction."""
