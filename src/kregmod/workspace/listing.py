"""Lists the files below a folder that `.gitignore` does not hide, with git or without."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kregmod.workspace.git import GitMissing, git_fields, work_tree

_UNTRACKED = "?"
_LEFT_OUT = "S"  # by a sparse checkout


class FileList(NamedTuple):
    """Paths are relative to the folder, with /."""

    files: list[str]  # sorted
    tracked: set[str]
    not_checked_out: set[str]


def list_files(folder: Path) -> FileList:
    """Submodules and other nested clones are trees of their own."""
    rows = []
    if work_tree(folder):
        with suppress(GitMissing):
            rows = git_fields(folder, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    states = {row[2:]: row[0] for row in rows if not row.endswith("/")}
    tracked = {path for path, state in states.items() if state != _UNTRACKED}
    left_out = {path for path, state in states.items() if state == _LEFT_OUT and not os.path.lexists(folder / path)}
    untracked = states.keys() - tracked
    environments = tuple(path.removesuffix("pyvenv.cfg") for path in states if path.endswith("/pyvenv.cfg"))
    files = [*tracked, *(path for path in untracked if not path.startswith(environments))]
    if not files:  # git lists nothing in an ignored folder, but someone who names one means it
        from kregmod.workspace.gitignore import walk

        files += walk(folder)
    return FileList(sorted(files), tracked, left_out)
