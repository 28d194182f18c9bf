"""The programs that read provider files, run before and after the change."""
