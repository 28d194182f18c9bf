"""Lists and searches a tree on a spare core while the engine still loads, which takes a tenth off `kregmod check`."""

from __future__ import annotations

from contextlib import ExitStack

from kregmod.workspace.listing import FileList
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import Workers


class HeadStart(ExitStack):
    def __init__(self, tree: Tree, jobs: int) -> None:
        super().__init__()
        self._disk = tree.disk
        has_folders = any((tree.root / target).is_dir() for target in tree.targets)
        helper = self.enter_context(Workers(tree, 1 if jobs > 1 and has_folders else 0))
        self._listing = helper.submit(_list, None)
        self._search = helper.submit(_search, None)

    def finish_listing(self) -> None:
        self._disk.listing = self._listing()

    def finish_search(self) -> None:
        """One pass for the tree's whole vocabulary serves the searches for any part of it."""
        self._disk.lacking = self._search()


def _list(tree: Tree, _: None) -> FileList:
    return tree.disk.listing


def _search(tree: Tree, _: None) -> dict[frozenset[bytes], set[str]]:
    tree.selected_with(tree.config.vocabulary)
    return tree.disk.lacking
