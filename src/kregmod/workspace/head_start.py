"""Lists and searches a tree on a spare core while the engine still loads.

This is hand-made, and guesses what the codemods will ask for, since that takes 5 to 10% off `kregmod diff`.
A wrong guess costs time only.
"""

from __future__ import annotations

from contextlib import ExitStack

from kregmod.workspace.search import Sieve, selected_sources, sift
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import Workers


class Search(ExitStack):
    def __init__(self, tree: Tree, jobs: int) -> None:
        super().__init__()
        self._tree = tree
        has_folders = any((tree.root / target).is_dir() for target in tree.targets)
        helpers = 1 if jobs > 1 and has_folders else 0
        helper = self.enter_context(Workers(tree, helpers))
        self._listing = helper.submit(_files_of, None)
        self._sifting = helper.submit(_sift_sources, None)

    def finish_listing(self) -> None:
        self._tree.files = self._listing()

    def finish_sifting(self) -> Sieve:
        return self._sifting()


def _files_of(tree: Tree, _: None) -> list[str]:
    return tree.files


def _sift_sources(tree: Tree, _: None) -> Sieve:
    return sift(tree.root, selected_sources(tree), tree.config.vocabulary)
