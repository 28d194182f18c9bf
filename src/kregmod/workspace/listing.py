"""Lists the files below a folder that `.gitignore` does not hide, with git or without."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import GitMissing, git_fields, work_tree

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def list_files(folder: Path) -> list[str]:
    """Sorted paths relative to `folder`, with /. Submodules and other nested clones are trees of their own."""
    names: set[str] = set()
    if work_tree(folder):
        with suppress(GitMissing):
            names.update(git_fields(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    names.discard("./")
    if not names:  # git lists nothing in an ignored folder, but someone who names one means it
        names.update(_walk(folder, "", []))
    return sorted(names)


def _walk(folder: Path, prefix: str, ignores: list[tuple[str, GitIgnoreSpec]]) -> Iterator[str]:
    """`ignores` holds the rules of each folder above, with that folder's prefix, nearest first."""
    try:
        with os.scandir(folder) as scan:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in scan}
        if prefix and ".git" in entries:
            return
        if entries.get(".gitignore") is False:
            ignores = [(prefix, _read_rules(folder / ".gitignore")), *ignores]
    except (OSError, ValueError) as error:
        raise KregmodError(f"cannot list {folder}: {error}") from None
    for name, is_folder in entries.items():
        path = f"{prefix}{name}/" if is_folder else prefix + name
        if name == ".git" or _is_ignored(path, ignores):
            continue
        if not is_folder:
            yield path
        elif not (folder / name / "pyvenv.cfg").exists():
            yield from _walk(folder / name, path, ignores)


def _read_rules(file: Path) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(file.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines())


def _is_ignored(path: str, ignores: list[tuple[str, GitIgnoreSpec]]) -> bool:
    for prefix, rules in ignores:
        verdict = rules.check_file(path.removeprefix(prefix)).include
        if verdict is not None:
            return verdict
    return False
