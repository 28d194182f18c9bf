"""Finds a `std` inside another namespace, which hides the standard library from the code beside it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD, Text

# `namespace std {`, `namespace a::std::b {` or `namespace std = other;`
_STD = re.compile(rb"namespace \s+ (?P<outer> (?: \w+ \s* :: \s* )* ) std \s* [{=:]", re.VERBOSE)
# `using namespace a::b;` or `inline namespace b`, for the name b
_OPENED_UP = rb"(?: using | inline ) \s+ namespace \s [\w\s:]*? \b %b \b"


def file_that_hides_std(files: Mapping[str, bytes], namespace: Namespace, ends: Mapping[str, int]) -> str | None:
    """One of the files, by path, that gives `std` another meaning in a namespace. Some count up to their `ends`."""
    for path, data in files.items():
        for home in _homes_of_std(data, ends.get(path, len(data))):
            if _is_in_sight(home, namespace, files):
                return path
    return None


@lru_cache(maxsize=2048)  # files share most of their headers
def _homes_of_std(data: bytes, end: int) -> list[Namespace]:
    """The namespaces, other than the global one, that have a `std`."""
    if not _STD.search(data, 0, end):
        return []
    try:
        text = Text(data)
        outline = Outline(text, Preprocessor(text))
    except Unreadable:  # as good as a header outside the tree
        return []
    homes = []
    for match in _STD.finditer(text.code, 0, end):
        home = (*outline.namespace_at(match.start()), *WORD.findall(match["outer"]))
        if home and not outline.body_at(match.start()):
            homes.append(home)
    return homes


def _is_in_sight(home: Namespace, namespace: Namespace, files: Mapping[str, bytes]) -> bool:
    named = list(filter(None, home))
    if list(filter(None, namespace))[: len(named)] == named:
        return True
    opened_up = re.compile(_OPENED_UP % named[-1], re.VERBOSE)
    return any(map(opened_up.search, files.values()))
