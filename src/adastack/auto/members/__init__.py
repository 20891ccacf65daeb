"""Stage 3, in AutoStack alone: cross-validating the members other than boosters.

`defaults` picks those that suit the table, built from scikit-learn, `scaling` and `kernel`.
`search` fits them, `results` turns their predictions into margins, and `conversion` turns those
that the blend keeps into arrays.
"""
