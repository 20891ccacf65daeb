"""The training rows: checked, held as shards, and sampled for each learner."""
