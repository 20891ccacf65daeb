"""Many fits at once.

`runner` runs any fits in parallel, within a thread budget. `cross_validation` gives it the jobs
that cross-validate estimators, less those that `cache` already holds, and gathers the results.
"""
