"""Finds and runs compilers, also with the flags of a real build."""
