"""A fitted ensemble as flat arrays, and prediction from them."""
