"""A tree on disk or in git: its root, settings and files. Nothing here knows C++."""
