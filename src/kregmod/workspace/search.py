"""The byte search that rules out nearly every file before anything is parsed.

It is hand-made. Searching whole files with `in` costs an eighth of `kregmod diff` more. stringzilla is about as quick
as this, but has no wheel for the newest Python. And reading in chunks keeps memory flat whatever a file's size.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kregmod.workspace.tree import CPP_FILES, Tree

_CHUNK = 120 * 1024
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_RAREST_FIRST = b"ZQJWKVYGHMPXNRTSOIUL<zqjkwvygh"  # less the letters of hex numbers
_LONG_WORD = 16
_WIDE_GAPS = (b"", b"\0", b"\0\0\0")  # between the letters in UTF-8, UTF-16 and UTF-32


class Needles:
    """Some words, ready to be searched for."""

    def __init__(self, words: Iterable[bytes]) -> None:
        needed: list[bytes] = []
        self._by_rare_byte: dict[int, list[bytes]] = {}
        for word in sorted(set(words), key=len):
            if not any(shorter in word for shorter in needed):
                needed.append(word)
                self._by_rare_byte.setdefault(_rarest_byte(word), []).append(word)
        self.longest = max(map(len, needed), default=0)

    def are_in(self, data: bytes) -> bool:
        """Finding one byte is far quicker than finding a word, and rules out the large files of hex numbers."""
        for rare_byte, words in self._by_rare_byte.items():
            first = data.find(rare_byte)
            if first < 0:
                continue
            start = first - self.longest if first > self.longest else 0
            end = data.rfind(rare_byte) + self.longest
            for word in words:
                # Python's backward search needs no preparation, which pays unless the word is long.
                search = data.rfind if len(word) < _LONG_WORD else data.find
                if search(word, start, end) >= 0:
                    return True
        return False


def _rarest_byte(word: bytes) -> int:
    for byte in _RAREST_FIRST:
        if byte in word:
            return byte
    return word[0]


def files_with(root: Path, paths: Iterable[str], words: Sequence[bytes]) -> list[str]:
    """The files that hold a word, also as UTF-16 or UTF-32, and those that exist but cannot be searched."""
    plain = Needles(words)
    wide = Needles(_in_any_width(words))
    prefix = os.path.join(root, "")
    found = []
    for path in paths:
        try:
            is_found = _holds(prefix + path, plain, wide)
        except OSError:
            is_found = os.path.isfile(prefix + path)
        if is_found:
            found.append(path)
    return found


def _in_any_width(words: Sequence[bytes]) -> list[bytes]:
    spellings = []
    for word in words:
        letters = [bytes([byte]) for byte in word]
        for gap in _WIDE_GAPS:
            spellings.append(gap.join(letters))
    return spellings


def _holds(path: str, plain: Needles, wide: Needles) -> bool:
    descriptor = os.open(path, _FLAGS)
    try:
        chunk = os.read(descriptor, _CHUNK)
        needles = wide if b"\0" in chunk[:8] else plain
        while not needles.are_in(chunk):
            if len(chunk) < _CHUNK:
                return False
            os.lseek(descriptor, -needles.longest, os.SEEK_CUR)  # a word may lie across two chunks
            chunk = os.read(descriptor, _CHUNK)
        return True
    finally:
        os.close(descriptor)


def selected_sources(tree: Tree) -> list[str]:
    """The C++ files that the command was given, excluded or not."""
    sources = [path for path in tree.files if path.endswith(CPP_FILES)]
    if "" in tree.targets:
        return sources
    return list(filter(tree.is_targeted, sources))


class Sieve(NamedTuple):
    """What one search has ruled out, so that later ones for some of its words need not read those files again."""

    words: frozenset[bytes] = frozenset()
    lacking: frozenset[str] = frozenset()  # the files that hold none of the words

    def files_with(self, root: Path, paths: Iterable[str], words: Sequence[bytes]) -> list[str]:
        if self.words.issuperset(words):
            paths = [path for path in paths if path not in self.lacking]
        return files_with(root, paths, words)


NO_SIEVE = Sieve()


def sift(root: Path, paths: Sequence[str], words: Collection[bytes]) -> Sieve:
    holding = files_with(root, paths, list(words))
    return Sieve(frozenset(words), frozenset(paths).difference(holding))


def sources_with(tree: Tree, words: Iterable[bytes], sieve: Sieve = NO_SIEVE) -> list[str]:
    """The selected files that hold a word. A file that several links lead to is there once."""
    found = set()
    for path in sieve.files_with(tree.root, selected_sources(tree), list(words)):
        target = tree.real(path) or path
        if not tree.is_excluded(path) and not tree.is_excluded(target):
            found.add(target)
    return sorted(found)
