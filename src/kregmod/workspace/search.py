"""The byte search that rules out nearly every file before anything is parsed.

It is hand-made. Searching whole files with `in` costs an eighth of `kregmod diff` more. stringzilla, behind the test
for a rare byte, would save about 5%, but has no wheel for the newest Python, and its searches have been wrong on some
processors. Hyperscan is no quicker. Reading in chunks keeps memory flat.
"""

import os
import re
from collections.abc import Iterable, Iterator

from kregmod.workspace.grouping import by_key

_CHUNK = 120 * 1024
_OVERLAP = 1024
_INCLUDED = re.compile(rb'#[ \t]*+include[^"<#]*+["<](?:[^">\n/\\]*+[/\\])*([^">\n]++)')  # `#include "a/b.h"`
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_RAREST_FIRST = b"ZQJWKVYGHMPXNRTSOIULD<zqjkwvygh"  # less most letters of hex numbers
_LONG_WORD = 14


class Needles:
    """Some words, ready to be searched for."""

    def __init__(self, words: Iterable[bytes]) -> None:
        needed: list[bytes] = []
        for word in sorted(words, key=len):
            if not any(map(word.__contains__, needed)):
                needed.append(word)
        self._by_rare_byte = by_key((next(filter(word.count, _RAREST_FIRST), word[0]), word) for word in needed)
        self.longest = max(map(len, needed), default=0)

    def are_in(self, data: bytes) -> bool:
        """Finding one byte is far quicker than finding a word, and rules out the large files of hex numbers."""
        for rare_byte, words in self._by_rare_byte.items():
            first = data.find(rare_byte)
            if first < 0:
                continue
            start = max(first - self.longest, 0)
            end = data.rfind(rare_byte) + self.longest
            for word in words:
                # Python's backward search needs no preparation, which pays unless the word is long.
                search = data.rfind if len(word) < _LONG_WORD else data.find
                if search(word, start, end) >= 0:
                    return True
        return False


def is_wide(data: bytes) -> bool:
    """Whether a text is UTF-16 or UTF-32."""
    return 0 in data[:8]


def searchable(data: bytes) -> bytes:
    """A text in which ASCII words can be found, however wide its characters are."""
    return data.replace(b"\0", b"") if is_wide(data) else data


def chunks_of(file: str) -> Iterator[bytes]:
    """Searchable, and overlapping, since a word or an #include may lie across two."""
    descriptor = os.open(file, _FLAGS)
    try:
        chunk = os.read(descriptor, _CHUNK)
        has_gaps = is_wide(chunk)
        while True:
            yield chunk.replace(b"\0", b"") if has_gaps else chunk
            if len(chunk) < _CHUNK:
                return
            os.lseek(descriptor, -_OVERLAP, os.SEEK_CUR)
            chunk = os.read(descriptor, _CHUNK)
    finally:
        os.close(descriptor)


def included_names(data: bytes) -> list[bytes]:
    """The file names, without folders, that the #include lines spell, and some more."""
    return _INCLUDED.findall(data, 0, data.rfind(b"#") + _OVERLAP)  # which spares a large file of numbers
