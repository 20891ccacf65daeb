"""Stage 1: the features, target and folds that all the models of a fit share."""
