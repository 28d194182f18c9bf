"""Resolves a merge or a rebase that has stopped, from what git recorded."""
