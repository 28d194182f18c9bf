"""Searches the tree's C++ files for several sets of words in one pass, since each pass reads 250 MB."""

from __future__ import annotations

from collections.abc import Collection

from kregmod.kernels.definitions import Definitions
from kregmod.workspace.search import sift
from kregmod.workspace.tree import CPP_FILES, Tree


class WordSearch:
    """`expected` are the words that it will probably be asked for."""

    def __init__(self, tree: Tree, index: Definitions, expected: Collection[bytes]) -> None:
        self.tree = tree
        self.index = index
        self._sources = [path for path in tree.files if path.endswith(CPP_FILES)]
        self._sieve = sift(tree.root, self._sources, expected)

    def files_with(self, words: Collection[bytes]) -> list[str]:
        """Of the whole tree, since a kernel and its entry are in different files."""
        return self._sieve.files_with(self.tree.root, self._sources, sorted(words))
