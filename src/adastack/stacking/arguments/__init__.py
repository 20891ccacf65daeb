"""Stage 1: the named estimators as parameters, and the metadata that each is given."""
