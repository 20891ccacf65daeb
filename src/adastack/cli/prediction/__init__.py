"""Apply a saved model to a table: predict, evaluate, explain and measure drift."""
