"""Kernels, the compile cache and batching. Every XLA workaround is in this package."""
