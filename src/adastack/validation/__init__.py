"""Splitting rows, running fits on folds, and scoring their predictions."""
