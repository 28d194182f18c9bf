"""The scripts that read provider files as text."""
