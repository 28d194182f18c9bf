"""The namespace of a header's policies."""

from __future__ import annotations

import posixpath
from itertools import count

from kregmod.plugin import Draft, is_taken
from kregmod_codemods.naming import words_of
from kregmod_codemods.type_policy.policies import read_policies

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh")


def internal_namespace(draft: Draft, header: Draft) -> bytes:
    """No other header gets the same one, or the linker could take one `inline` table for both."""
    for policy in read_policies(header.source).values():
        if policy.internal:
            return policy.internal
    words = _distinct_words(header)
    if not words or words[0][0].isdigit():
        words.insert(0, "types")
    plain = "_".join([*words, "internal"]).encode()
    name = plain
    numbers = count(2)
    while is_taken(draft, name):
        name = b"%b%d" % (plain, next(numbers))
    return name


def _distinct_words(header: Draft) -> list[str]:
    """Those of its name, after those of as many folders as tell it from its namesakes."""
    own = _words(header.path, 1)
    ending = own[-1] if own else ""
    others = []
    for path in header.project.files:
        if path.endswith(_HEADERS) and ending in path.lower() and path != header.path:
            others.append(path)
    for depth in range(1, header.path.count("/") + 2):
        own = _words(header.path, depth)
        others = _namesakes(others, own, depth)
        if not others:
            return own
    return words_of(header.path.encode(errors="replace"))


def _namesakes(paths: list[str], words: list[str], depth: int) -> list[str]:
    found = []
    for path in paths:
        if _words(path, depth) == words:
            found.append(path)
    return found


def _words(path: str, depth: int) -> list[str]:
    parts = posixpath.splitext(path)[0].split("/")
    return words_of("_".join(parts[-depth:]).encode(errors="replace"))
