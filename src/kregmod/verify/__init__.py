"""Proves with a real compiler that two versions of a tree register the same kernels."""
