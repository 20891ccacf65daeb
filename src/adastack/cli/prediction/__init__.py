"""Apply a saved model to a table: predict, evaluate and explain."""
