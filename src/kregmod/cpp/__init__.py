"""From the bytes of a C++ file to an immutable model of its tables, entries and declarations."""
