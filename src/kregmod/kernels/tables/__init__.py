"""The tables of a file: their entries, uses and checks."""
