"""From a table to a fitted model with an honest score."""
