"""Compares the kernels that two revisions register, whatever their style and file."""
