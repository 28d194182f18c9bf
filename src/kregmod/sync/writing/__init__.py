"""Where each row goes in its file, and how it is spelled."""
