"""Lists the files below a folder that `.gitignore` does not hide, with git or without."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import GitMissing, git_fields, work_tree

_MARKS_OF_ANOTHER_TREE = (".git", "pyvenv.cfg")


def list_files(folder: Path) -> list[str]:
    """Sorted paths relative to `folder`, with /. Submodules and other nested clones are trees of their own."""
    names: set[str] = set()
    if work_tree(folder):
        with suppress(GitMissing):
            names.update(git_fields(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    names.discard("./")
    if not names:  # git lists nothing in an ignored folder, but someone who names one means it
        names = _own_files(_walk(folder))
    return sorted(names)


def _walk(folder: Path) -> list[str]:
    """Files and folders. Of a `.git`, only the name."""
    import rignore

    walker = rignore.walk(
        folder,
        ignore_hidden=False,
        read_ignore_files=False,
        read_parents_ignores=False,
        read_global_git_ignore=False,
        read_git_exclude=False,
        require_git=False,
        overrides=["!**/.git/*"],
    )
    prefix = os.path.join(folder, "")
    try:
        return [str(path)[len(prefix) :].replace(os.sep, "/") for path in walker]
    except OSError as error:
        raise KregmodError(f"cannot list {folder}: {error}") from None


def _own_files(paths: list[str]) -> set[str]:
    """Without folders, nested clones and virtual environments."""
    folders = set()
    other_trees = []
    for path in paths:
        folder, _, name = path.rpartition("/")
        folders.add(folder)
        if folder and name in _MARKS_OF_ANOTHER_TREE:
            other_trees.append(folder + "/")
    prefixes = tuple(other_trees)
    own = {path for path in paths if not path.startswith(prefixes)}
    return own - folders - {".git"}
