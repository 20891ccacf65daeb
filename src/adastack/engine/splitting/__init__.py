"""Finds the best split of a node: at bin edges first, then inside bins by branch and bound."""
