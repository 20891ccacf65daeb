"""Numba decorators, intrinsics, SIMD and the thread pool: all use of its private parts."""
