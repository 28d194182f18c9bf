"""A tree in which some files have another text than on disk, or are gone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kregmod.engine.project import Project
from kregmod.workspace.tree import CPP_FILES, Tree

Texts = Mapping[str, bytes | None]  # by path; None for a file that is gone


class OverlaidTree(Tree):
    def __init__(self, tree: Tree, texts: Texts) -> None:
        super().__init__(tree.root, tree.config, tree.targets)
        self._tree = tree
        self._texts = texts
        gone = {path for path, text in texts.items() if text is None}
        self.files = sorted({*tree.files, *texts} - gone)

    def is_excluded(self, path: str) -> bool:
        return self._tree.is_excluded(path)

    def read(self, path: str) -> bytes | None:
        return self._texts[path] if path in self._texts else self._tree.read(path)


class OverlaidProject(Project):
    def __init__(self, project: Project, texts: Texts) -> None:
        super().__init__(OverlaidTree(project.tree, texts), project.scripts)
        self._project = project
        self._texts = texts

    def exists(self, path: str) -> bool:
        if path in self._texts:
            return self._texts[path] is not None
        return self._project.exists(path)

    def sources_with(self, words: Sequence[bytes]) -> list[str]:
        found = set(self._project.sources_with(words)).difference(self._texts)
        for path, text in self._texts.items():
            if text and path.endswith(CPP_FILES) and any(word in text for word in words):
                found.add(path)
        return sorted(found)
