"""Turns a training matrix into `BinnedData`, by sorting (exact splits) or by quantile edges."""
