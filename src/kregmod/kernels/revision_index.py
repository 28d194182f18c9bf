"""The index of a tree's kernels as they were in a git revision."""

from __future__ import annotations

from kregmod.kernels.index import KernelIndex, Reading
from kregmod.messages import Finding
from kregmod.workspace.revision import Revision
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree


class _RevisionTree(Tree):
    def __init__(self, tree: Tree, revision: Revision) -> None:
        super().__init__(tree.root, tree.config)
        self.files = sorted({*tree.files, *revision.changed})
        self._revision = revision

    def read(self, path: str) -> bytes | None:
        return self._revision.read(path)


class RevisionIndex(KernelIndex):
    """Takes over from the working tree's index what the changes since cannot bear on."""

    def __init__(self, current: KernelIndex, revision: Revision) -> None:
        super().__init__(_RevisionTree(current.tree, revision))
        self._current = current
        self._changed = set(revision.changed)
        self._has_same_headers = not any(path.endswith(HEADERS) for path in self._changed)
        paths = set(current.paths) - self._changed
        for path in self._changed:
            if path.endswith(CPP_FILES) and self._may_hold_tables(path):
                paths.add(path)
        self.paths = sorted(paths)
        self.definitions = current.definitions.as_of(self.tree.files, self.contents, self._changed)

    def _may_hold_tables(self, path: str) -> bool:
        data = (self.contents(path) or b"").replace(b"\0", b"")
        return self.tree.config.table_type.encode() in data or self.tree.config.entry_template.encode() in data

    def contents(self, path: str) -> bytes | None:
        return self.tree.read(path) if path in self._changed else super().contents(path)

    def read(self, path: str) -> Reading:
        if self._has_same_headers and path not in self._changed:
            return self._current.read(path)
        return super().read(path)

    def _contents_or_finding(self, path: str) -> bytes | Finding:
        if path in self._changed:
            return self.contents(path) or b""
        return super()._contents_or_finding(path)
