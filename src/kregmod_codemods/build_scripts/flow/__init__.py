"""Follows provider text through a script, and allows only what a migration cannot change."""
