"""The CPU engine: a model laid out for the SIMD kernels."""
