"""Numba decorators, intrinsics, SIMD and threads: all use of its private parts."""
