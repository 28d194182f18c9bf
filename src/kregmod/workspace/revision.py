"""The files of a tree as they were in a git revision."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import git, git_fields, git_line, run_git, work_tree
from kregmod.workspace.tree import Tree


class Revision:
    """Paths are those of the working tree; a renamed file is read from its old place."""

    def __init__(self, tree: Tree, name: str) -> None:
        if work_tree(tree.root) is None:
            raise KregmodError(f"{tree.root} is not in a git work tree, so there is no revision to compare with")
        # This comes first, so that git's own complaint about the clone is not taken for an unknown name.
        self.top = Path(git_line(tree.root, "rev-parse", "--show-toplevel")).resolve()
        found = run_git(tree.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if found.returncode:
            raise KregmodError(f"git knows no commit '{name}'")
        self.commit = found.stdout.decode().strip()
        self._tree = tree
        self._origins = self._read_origins()
        self._contents: dict[str, bytes] = {}

    def _read_origins(self) -> dict[str, str | None]:
        """For each changed file, its path in the revision, or None if it is new."""
        root = self._tree.root
        origins: dict[str, str | None] = {}
        fields = iter(
            git_fields(root, "diff", "-z", "--name-status", "--find-renames", "--relative", self.commit, "--")
        )
        for status in fields:
            old = next(fields)
            new = next(fields) if status[0] in "RC" else old
            origins[new] = None if status == "A" else old
        tracked = set(git_fields(root, "ls-files", "-z", "--cached"))
        for path in self._tree.files:
            if path not in tracked and not path.endswith("/"):
                origins.setdefault(path, None)
        return origins

    def take_as_renamed(self, old: str, new: str) -> None:
        self._origins[new] = self._origins.pop(old)

    @property
    def changed(self) -> list[str]:
        return sorted(self._origins)

    @property
    def renamed_away(self) -> list[str]:
        """The old names of the renamed files."""
        return [old for new, old in self._origins.items() if old and old != new]

    @cached_property
    def files(self) -> list[str]:
        """The revision's files, under the names that they had."""
        kept = set(self._tree.files).difference(self._origins)
        return sorted(kept.union(filter(None, self._origins.values())))

    def read(self, path: str) -> bytes | None:
        origin = self._origins.get(path, path)
        return None if origin is None else self.read_as_named(origin)

    def read_as_named(self, path: str) -> bytes | None:
        """One of `files`."""
        if path not in self._replaced:
            return self._tree.read(path)
        if path not in self._contents:
            self._contents[path] = git(self._tree.root, "cat-file", "--filters", f"{self.commit}:./{path}")
        return self._contents[path]

    @cached_property
    def _replaced(self) -> set[str]:
        return set(filter(None, self._origins.values()))
