"""Parsers for one column of text: numbers, dates and category levels in their many spellings."""
