"""C++ in general: masking, directives, macros, outline and syntax. Nothing here knows kernels."""
