"""A scratch work tree that moves cheaply from one commit of a clone to the next, with only the files that matter."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from kregmod.kernels.definitions.model import RECIPES
from kregmod.workspace.git import git, git_fields, git_line
from kregmod.workspace.tree import CPP_FILES

_LARGEST = 1024 * 1024  # larger sources are embedded GPU binaries
Files = Mapping[str, str]  # the blob at each path


class Scratch:
    """It borrows the clone's objects, and writes nothing there."""

    def __init__(self, clone: Path, root: Path) -> None:
        self.root = root
        self._usable: dict[str, bool] = {}
        git(root, "init", "-q")
        objects = git_line(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (root / ".git/objects/info/alternates").write_text(objects + "\n")
        (root / ".git/info/attributes").write_text("* -text\n")
        for key, value in (("user.name", "replay"), ("user.email", "replay@example.invalid"), ("gc.auto", "0")):
            git(root, "config", key, value)

    def files_of(self, commit: str) -> dict[str, str]:
        files = {}
        for row in git_fields(self.root, "ls-tree", "-r", "-z", commit):
            description, _, path = row.partition("\t")
            if description.startswith("100") and (path.endswith(CPP_FILES) or path in RECIPES):
                files[path] = description.split()[2]
        unknown = "".join(f"{blob}\n" for blob in set(files.values()) - self._usable.keys())
        for line in git(self.root, "cat-file", "--batch-check", stdin=unknown.encode()).decode().splitlines():
            blob, *_, size = line.split()
            self._usable[blob] = size != "missing" and int(size) <= _LARGEST
        return {path: blob for path, blob in files.items() if self._usable[blob]}

    def read(self, blob: str) -> bytes:
        return git(self.root, "cat-file", "blob", blob)

    def store(self, data: bytes) -> str:
        return git_line(self.root, "hash-object", "-w", "--stdin", stdin=data)

    def commit(self, files: Files) -> str:
        """A commit that has these files alone."""
        index = self.root / ".git/index"
        kept = index.rename(index.with_name("kept")) if index.exists() else None
        rows = "".join(f"100644 {blob}\t{path}\0" for path, blob in files.items())
        git(self.root, "update-index", "-z", "--index-info", stdin=rows.encode(errors="surrogateescape"))
        tree = git_line(self.root, "write-tree", "--missing-ok")
        index.unlink()
        if kept:
            kept.rename(index)
        return git_line(self.root, "commit-tree", "-m", "replay", tree)

    def check_out(self, files: Files) -> None:
        git(self.root, "read-tree", "--reset", "-u", self.commit(files))
