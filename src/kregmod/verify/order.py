"""Neighbouring functions that do not name each other may stand in any order."""

from __future__ import annotations

from kregmod.verify.items import Item, split_items
from kregmod.verify.tokens import Token, texts
from kregmod.verify.versions import Version


def in_canonical_order(version: Version, tokens: list[Token]) -> list[list[bytes]]:
    """The items of a remainder, in an order that is the same for all harmless rearrangements."""
    ordered = []
    functions: list[Item] = []
    for item in split_items(tokens, version.source.outline):
        if item.is_function and not item.has_directives and item.name not in version.macros:
            functions.append(item)
        else:
            ordered += _sorted_by_depth(version, functions)
            ordered.append(texts(item.tokens))
            functions = []
    return ordered + _sorted_by_depth(version, functions)


def _sorted_by_depth(version: Version, functions: list[Item]) -> list[list[bytes]]:
    """A function lies deeper than each earlier one that it names, or that names it."""
    defined_at: dict[bytes, int] = {}
    named_at: dict[bytes, int] = {}
    rows = []
    for function in functions:
        named = function.words | version.words_through_macros(function.words)
        depth = named_at.get(function.name, 0) + 1
        for word in named:
            depth = max(depth, defined_at.get(word, 0) + 1)
        defined_at[function.name] = depth
        for word in named:
            named_at[word] = max(named_at.get(word, 0), depth)
        rows.append((depth, texts(function.tokens)))
    return [written for _, written in sorted(rows)]
