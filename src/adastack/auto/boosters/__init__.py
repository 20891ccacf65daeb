"""Stage 2: cross-validating boosters.

`candidates` proposes their parameters, `fold_fit` boosts one on one fold, `search` chooses each
one's rounds, and `merging` joins those that the blend keeps into one ensemble. `excess` adds a
tree for outlying targets.
"""
