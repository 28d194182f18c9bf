"""Finds identifiers in masked code."""

from bisect import bisect_left
from collections import defaultdict

from kregmod.cpp.text import WORD, Span, words_with

_SEARCHES_BEFORE_INDEXING = 24


class Words:
    """Where each identifier stands. A few names are searched for; many are looked up in an index."""

    def __init__(self, code: bytes) -> None:
        self._code = code
        self._found: dict[bytes, list[int]] = {}
        self._indexed = False

    def offsets(self, word: bytes, within: Span | None = None) -> list[int]:
        if word not in self._found and not self._indexed:
            if len(self._found) < _SEARCHES_BEFORE_INDEXING:
                self._search(word)
            else:
                self._index()
        offsets = self._found.get(word, [])
        if within is None:
            return offsets
        first = bisect_left(offsets, within.start)
        last = bisect_left(offsets, within.end)
        return offsets[first:last]

    def _search(self, word: bytes) -> None:
        offsets = []
        for span in words_with(self._code, word):
            if span.end - span.start == len(word):
                offsets.append(span.start)
        self._found[word] = offsets

    def _index(self) -> None:
        self._found = defaultdict(list)
        for match in WORD.finditer(self._code):
            self._found[match[0]].append(match.start())
        self._indexed = True
