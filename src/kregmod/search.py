"""Finds the C++ files of a tree that hold a needle, starting on a spare core while the engine still loads."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack

from kregmod.scan import files_with
from kregmod.tree import CPP_FILES, Tree
from kregmod.workers import Workers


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
