"""One fit of one estimator, of any library, on one fold.

`job` is the way in. It copies the estimator (`introspection`), caps its threads (`thread_budget`),
fits it (`fit`, with `labels`, `eval_set` and `searches`), and lines up its predictions (`outputs`).
"""
