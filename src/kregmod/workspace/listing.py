"""Lists the files below a folder that `.gitignore` does not hide, with git or without."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from kregmod.workspace.git import GitMissing, git_fields, work_tree


def list_files(folder: Path) -> list[str]:
    """Sorted paths relative to `folder`, with /. Submodules and other nested clones are trees of their own."""
    names: set[str] = set()
    if work_tree(folder):
        with suppress(GitMissing):
            names.update(git_fields(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    names.discard("./")
    if not names:  # git lists nothing in an ignored folder, but someone who names one means it
        from kregmod.workspace.gitignore import walk

        names.update(walk(folder))
    return sorted(names)
