"""The commits of a stopped merge, for the files that git did not leave conflicted."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kregmod.workspace.git import run_git
from kregmod.workspace.revision import is_known


class Commits(NamedTuple):
    base: str
    ours: str
    theirs: str


def stopped_commits(top: Path) -> Commits | None:
    """None where git keeps no record of them, as for `git am`, `git stash pop` and `--no-commit`."""
    if is_known(top, "MERGE_HEAD"):
        bases = run_git(top, "merge-base", "--all", "HEAD", "MERGE_HEAD").stdout.decode().split()
        return Commits(bases[0], "HEAD", "MERGE_HEAD") if len(bases) == 1 else None
    for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"):
        if not is_known(top, name):
            continue
        parent = name + "^"
        if is_known(top, name + "^2") or not is_known(top, parent):  # which parent was meant is not recorded
            return None
        if name == "REVERT_HEAD":
            return Commits(name, "HEAD", parent)
        return Commits(parent, "HEAD", name)
    return None


def blob(top: Path, name: str) -> bytes | None:
    """`name` is such as `HEAD:path`."""
    result = run_git(top, "cat-file", "blob", name)
    return None if result.returncode else result.stdout


def files_holding(folder: Path, commit: str, words: Iterable[bytes], suffixes: Iterable[str]) -> list[str]:
    """Below a folder, and relative to it."""
    patterns: list[str] = []
    for word in words:
        patterns += ("-e", os.fsdecode(word))
    if not patterns:
        return []
    globs = [f"*{suffix}" for suffix in suffixes]
    found = run_git(folder, "grep", "-l", "-z", "-F", "--no-full-name", *patterns, commit, "--", *globs).stdout
    paths = []
    for row in os.fsdecode(found).split("\0")[:-1]:
        paths.append(row.removeprefix(commit + ":"))
    return paths
