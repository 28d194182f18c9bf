"""The definitions of kernels, read through any depth of macros, without a compiler."""
