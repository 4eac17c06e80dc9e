"""Numba and SIMD building blocks. They know nothing of models."""
