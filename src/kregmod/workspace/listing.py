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
    names -= _installed_files(folder, names)
    if not names:  # git lists nothing in an ignored folder, but someone who names one means it
        from kregmod.workspace.gitignore import walk

        names.update(walk(folder))
    return sorted(names)


def _installed_files(folder: Path, listed: set[str]) -> set[str]:
    """The untracked files in virtual environments, which git lists unless someone ignored them."""
    marks = [name for name in listed if name.endswith("/pyvenv.cfg")]
    if not marks:
        return set()
    environments = tuple(mark.removesuffix("pyvenv.cfg") for mark in marks)
    inside = {name for name in listed if name.startswith(environments)}
    tracked = git_fields(folder, "ls-files", "-z", "--cached")
    return inside.difference(tracked)
