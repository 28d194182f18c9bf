"""Lists the files below a folder that `.gitignore` does not hide, with git or without."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kregmod.errors import KregmodError
from kregmod.git import git_fields, work_tree

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def list_files(folder: Path) -> list[str]:
    """Sorted paths relative to `folder`, with /. Submodules and other nested clones are trees of their own."""
    names: list[str] = []
    if work_tree(folder):
        try:
            names = git_fields(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        except KregmodError:  # no git, or a clone that it does not trust
            names = []
    # git lists nothing in an ignored folder, but someone who names one means it.
    return sorted(set(names) - {"./"} or _walk(folder, "", []))


def _walk(folder: Path, prefix: str, ignores: list[tuple[str, GitIgnoreSpec]]) -> Iterator[str]:
    try:
        with os.scandir(folder) as scan:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in scan}
        if prefix and ".git" in entries:
            return
        if entries.get(".gitignore") is False:
            from pathspec import GitIgnoreSpec

            lines = (folder / ".gitignore").read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
            ignores = [(prefix, GitIgnoreSpec.from_lines(lines)), *ignores]
    except (OSError, ValueError) as error:
        raise KregmodError(f"cannot list {folder}: {error}") from None
    for name, is_folder in entries.items():
        path = prefix + name + "/" * is_folder
        verdicts = (spec.check_file(path.removeprefix(base)).include for base, spec in ignores)
        if name == ".git" or next((verdict for verdict in verdicts if verdict is not None), False):
            continue
        if not is_folder:
            yield path
        elif not (folder / name / "pyvenv.cfg").exists():
            yield from _walk(folder / name, path, ignores)
