"""Stage 2: cross-validating boosters.

`candidates` proposes their parameters, `fold_fit` boosts one on one fold, and `search` chooses each
one's rounds. `refit` fits those that the blend keeps on all rows, and `merging` joins them into one
ensemble, which `compression` makes smaller. `excess` adds a tree for outlying targets.
"""
