"""Reads the registrations of a tree, in either style, to list them and to find mistakes."""
