"""The files of a tree as they were in a git revision."""

from __future__ import annotations

from pathlib import Path

from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import git, git_fields, git_line, run_git, work_tree
from kregmod.workspace.tree import Tree


class Revision:
    """Paths are those of the working tree; a renamed file is read from its old place."""

    def __init__(self, tree: Tree, name: str) -> None:
        if work_tree(tree.root) is None:
            raise KregmodError(f"{tree.root} is not in a git work tree, and verify compares with a git revision")
        found = run_git(tree.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if found.returncode:
            raise KregmodError(f"git knows no commit '{name}'")
        self.commit = found.stdout.decode().strip()
        self.top = Path(git_line(tree.root, "rev-parse", "--show-toplevel")).resolve()
        self._tree = tree
        self._origins: dict[str, str | None] = {}
        rows = iter(
            git_fields(tree.root, "diff", "-z", "--name-status", "--find-renames", "--relative", self.commit, "--")
        )
        for status in rows:
            old = next(rows)
            self._origins[next(rows) if status[0] in "RC" else old] = None if status == "A" else old
        tracked = set(git_fields(tree.root, "ls-files", "-z", "--cached"))
        for path in tree.files:
            if path not in tracked and not path.endswith("/"):
                self._origins.setdefault(path, None)
        self._contents: dict[str, bytes] = {}

    def take_as_renamed(self, old: str, new: str) -> None:
        self._origins[new] = self._origins.pop(old)

    @property
    def changed(self) -> list[str]:
        return sorted(self._origins)

    def read(self, path: str) -> bytes | None:
        if path not in self._origins:
            return self._tree.read(path)
        if (origin := self._origins[path]) is None:
            return None
        if path not in self._contents:
            self._contents[path] = git(self._tree.root, "cat-file", "--filters", f"{self.commit}:./{origin}")
        return self._contents[path]
