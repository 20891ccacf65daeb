"""What is boosted: the built-in tree, or any scikit-learn estimator."""
