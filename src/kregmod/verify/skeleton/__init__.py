"""The small program that compiles only if two versions of a file agree."""
