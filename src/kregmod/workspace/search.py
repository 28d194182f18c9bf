"""The byte search that rules out nearly every file before anything is parsed.

It is hand-made. Searching whole files with `in` costs an eighth of `kregmod diff` more. stringzilla is about as quick
as this, but has no wheel for the newest Python. And reading in chunks keeps memory flat whatever a file's size.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kregmod.workspace.tree import CPP_FILES, Tree

_CHUNK = 120 * 1024
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_RAREST_FIRST = b"ZQJWKVYGHMPXNRTSOIUL<zqjkwvygh"  # less the letters of hex numbers
_WIDE_GAPS = (b"", b"\0", b"\0\0\0")  # between the letters in UTF-8, UTF-16 and UTF-32


class _Needle(NamedTuple):
    text: bytes
    rare_byte: int


class Needles:
    """Some words, ready to be searched for."""

    def __init__(self, words: Iterable[bytes]) -> None:
        self._needles: list[_Needle] = []
        for word in sorted(set(words), key=len):
            if not any(needle.text in word for needle in self._needles):
                self._needles.append(_Needle(word, _rarest_byte(word)))
        self.longest = max((len(needle.text) for needle in self._needles), default=0)

    def are_in(self, data: bytes) -> bool:
        """Finding one byte is far quicker than finding a word, and rules out the large files of hex numbers."""
        for text, rare_byte in self._needles:
            first = data.find(rare_byte)
            if first < 0:
                continue
            start = max(first - len(text), 0)
            if data.find(text, start, data.rfind(rare_byte) + len(text)) >= 0:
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


def sources_with(tree: Tree, words: Iterable[bytes]) -> list[str]:
    """The selected files that hold a word. A file that several links lead to is there once."""
    found = set()
    for path in files_with(tree.root, selected_sources(tree), list(words)):
        target = tree.real(path) or path
        if not tree.is_excluded(path) and not tree.is_excluded(target):
            found.add(target)
    return sorted(found)
