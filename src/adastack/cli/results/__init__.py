"""What a command produces: tables of scores, and CSV files."""
