"""The two versions of a file, and what must be the same in them without a compiler."""
