"""Constructs that some supported Python gets wrong."""

import ast
import re

from support import PROJECT

POSSESSIVE_OR_ATOMIC_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+|\(\?>")


def strings_in(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, bytes):
            yield node.value.decode("latin-1")
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_no_possessive_or_atomic_group():
    """Python 3.11 before 3.11.5, which Debian 12 has, matches them wrongly: CPython issue 106052."""
    assert POSSESSIVE_OR_ATOMIC_GROUP.search("(?:ab?c)*+")
    files = list((PROJECT / "src").rglob("*.py"))
    assert files
    for file in files:
        assert not [text for text in strings_in(file) if POSSESSIVE_OR_ATOMIC_GROUP.search(text)], file
