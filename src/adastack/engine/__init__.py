"""Numba kernels and tree growing, on plain arrays."""
