"""Lists and searches a tree on a spare core while the engine still loads.

This is hand-made, and guesses what the codemods will ask for, since that takes about a tenth off `kregmod diff`.
A wrong guess costs time only.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack

from kregmod.workspace.search import sources_with
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import Workers


class Search(ExitStack):
    def __init__(self, tree: Tree, jobs: int) -> None:
        super().__init__()
        self._tree = tree
        self._guess: frozenset[bytes] = frozenset()
        self._listing: Callable[[], list[str]] | None = None
        self._hits: Callable[[], list[str]] | None = None
        has_folders = any((tree.root / target).is_dir() for target in tree.targets)
        if jobs > 1 and has_folders:
            helper = self.enter_context(Workers(tree, 1))
            self._guess = tree.config.vocabulary
            self._listing = helper.submit(_files_of, None)
            self._hits = helper.submit(sources_with, self._guess)

    def finish_listing(self) -> None:
        if self._listing:
            self._tree.files = self._listing()

    def candidates(self, words: Iterable[bytes]) -> list[str]:
        """At least the files that hold one of these words."""
        found = set(self._hits()) if self._hits else set()
        if others := set(words) - self._guess:
            found.update(sources_with(self._tree, others))
        return sorted(found)


def _files_of(tree: Tree, _: None) -> list[str]:
    return tree.files
