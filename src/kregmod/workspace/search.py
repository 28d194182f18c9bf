"""Finds the C++ files of a tree that hold a needle, starting on a spare core while the engine still loads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from kregmod.workspace.tree import CPP_FILES, Tree
from kregmod.workspace.workers import Workers

_CHUNK = 120 * 1024
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_RAREST_FIRST = b"ZQJWKVYGHMPXNRTSOIUL"  # capitals, less those of hex numbers

_Needle = tuple[bytes, bytes]  # a text, and a rare byte of it


def files_with(root: Path, paths: Iterable[str], needles: Sequence[bytes]) -> list[str]:
    """The files that hold a needle, also as UTF-16 or UTF-32, and those that exist but cannot be searched."""
    needles = [needle for needle in needles if not any(other != needle and other in needle for other in needles)]
    plain = [
        (needle, bytes([next((byte for byte in _RAREST_FIRST if byte in needle), needle[0])])) for needle in needles
    ]
    wide = [(bytes(gap).join(bytes([byte]) for byte in needle), rare) for needle, rare in plain for gap in (0, 1, 3)]
    prefix = os.path.join(root, "")
    found = []
    for path in paths:
        try:
            if _holds(prefix + path, plain, wide):
                found.append(path)
        except OSError:
            if os.path.isfile(prefix + path):
                found.append(path)
    return found


def _holds(path: str, plain: Sequence[_Needle], wide: Sequence[_Needle]) -> bool:
    descriptor = os.open(path, _FLAGS)
    try:
        data = os.read(descriptor, _CHUNK)
        needles = wide if data.find(b"\0", 0, 8) >= 0 else plain
        while True:
            for needle, rare in needles:
                # Finding one byte is far quicker than finding a word, and rules out the large files of hex numbers.
                first = data.find(rare)
                if first >= 0 and data.find(needle, max(first - len(needle), 0), data.rfind(rare) + len(needle)) >= 0:
                    return True
            if len(data) < _CHUNK or not needles:
                return False
            os.lseek(descriptor, -max(len(needle) for needle, _ in needles), os.SEEK_CUR)
            data = os.read(descriptor, _CHUNK)
    finally:
        os.close(descriptor)


def selected_sources(tree: Tree) -> list[str]:
    sources = [path for path in tree.files if path.endswith(CPP_FILES)]
    return sources if "" in tree.targets else list(filter(tree.is_targeted, sources))


def sources_with(tree: Tree, needles: Iterable[bytes]) -> list[str]:
    """The selected files that hold a needle. A file that several links lead to is there once."""
    found = files_with(tree.root, selected_sources(tree), sorted(needles))
    targets = {tree.real(path) or path for path in found if not tree.is_excluded(path)}
    return sorted(path for path in targets if not tree.is_excluded(path))


def _list(tree: Tree, _: None) -> list[str]:
    return tree.files


class Search(ExitStack):
    """The needles are known only once the codemods are loaded, but nearly always the settings give them all."""

    def __init__(self, tree: Tree, jobs: int) -> None:
        super().__init__()
        self._tree = tree
        self._expected: frozenset[bytes] = frozenset()
        self._listing: Callable[[], list[str]] = lambda: tree.files
        self._hits: Callable[[], list[str]] = list
        if jobs > 1 and any((tree.root / target).is_dir() for target in tree.targets):
            helper = self.enter_context(Workers(tree, 1))
            self._expected = frozenset(
                {tree.config.table_type.encode(), tree.config.entry_template.encode(), tree.config.type_lookup_name}
            )
            self._listing = helper.submit(_list, None)
            self._hits = helper.submit(sources_with, self._expected)

    def finish_listing(self) -> None:
        self._tree.files = self._listing()

    def candidates(self, needles: Iterable[bytes]) -> list[str]:
        """At least the files that hold one of these needles."""
        others = set(needles) - self._expected
        return sorted({*self._hits(), *(sources_with(self._tree, others) if others else ())})
