"""Edits, the draft that collects them, the safety check, patches and writing."""
