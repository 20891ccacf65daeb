"""Stage 2: the fitted members with their out-of-fold predictions, and their leaderboard."""
