"""Finds a git revision, and reads a tree's files as they would be checked out from it. Renames are followed."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import git, git_fields, git_line, run_git, work_tree
from kregmod.workspace.tree import Tree


def is_known(folder: Path, name: str) -> bool:
    """Whether git has an object of this name, such as `MERGE_HEAD`."""
    return run_git(folder, "rev-parse", "--verify", "--quiet", name).returncode == 0


def find_commit(folder: Path, name: str) -> str:
    found = run_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if found.returncode == 0:
        return found.stdout.decode().strip()
    if run_git(folder, "rev-parse", "--git-dir").returncode:
        raise KregmodError(f"{folder} is not in a git repository, so there is no revision '{name}' to compare with")
    raise KregmodError(f"git knows no commit '{name}'")


def changed_since(tree: Tree, commit: str) -> set[str]:
    """The paths at which the working tree differs from a commit, untracked files included."""
    changed = git_fields(tree.root, "diff", "-z", "--name-only", "--no-renames", "--relative", commit, "--")
    return {*changed, *_untracked_files(tree)}


def _untracked_files(tree: Tree) -> list[str]:
    tracked = set(git_fields(tree.root, "ls-files", "-z", "--cached"))
    untracked = []
    for path in tree.files:
        if path not in tracked and not path.endswith("/"):  # git lists a nested clone as a folder
            untracked.append(path)
    return untracked


class Revision:
    """Paths are those of the working tree; a renamed file is read from its old place."""

    def __init__(self, tree: Tree, name: str) -> None:
        if work_tree(tree.root) is None:
            raise KregmodError(f"{tree.root} is not in a git work tree, so there is no revision to compare with")
        # This comes first, so that git's own complaint about the clone is not taken for an unknown name.
        self.top = Path(git_line(tree.root, "rev-parse", "--show-toplevel")).resolve()
        self.commit = find_commit(tree.root, name)
        self._tree = tree
        self._origins = self._read_origins()
        self._contents: dict[str, bytes] = {}

    def _read_origins(self) -> dict[str, str | None]:
        """For each changed file, its path in the revision, or None if it is new."""
        origins: dict[str, str | None] = {}
        options = "-z", "--name-status", "--find-renames", "--relative"
        fields = iter(git_fields(self._tree.root, "diff", *options, self.commit, "--"))
        for status in fields:
            old = next(fields)
            new = next(fields) if status[0] in "RC" else old
            origins[new] = None if status == "A" else old
        for path in _untracked_files(self._tree):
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
        return sorted(kept | self._replaced)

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
        """The revision's files that have changed or gone since."""
        return {origin for origin in self._origins.values() if origin}
