"""Stage 4: choosing the weights of the models, and scoring the result out of fold."""
