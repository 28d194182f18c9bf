"""Merges the three versions of one file with git's own merge, after aligning them."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.errors import KregmodError
from kregmod.git import run_git
from kregmod.merge.backport import carry_over
from kregmod.merge.forms import Unmigrated, Versions, align
from kregmod.tree import open_tree

_USAGE_ERROR = 129


class Labels(NamedTuple):
    base: str = "base"
    ours: str = "HEAD"
    theirs: str = "theirs"


class Merged(NamedTuple):
    data: bytes
    conflicts: int
    aligned: bool = False  # False if this is git's plain merge
    notice: str = ""


def merge_file(top: Path, versions: Versions, labels: Labels, marker_size: int, *options: str) -> Merged:
    """Runs in the work tree, so that git reads `merge.conflictStyle` from its configuration."""
    with TemporaryDirectory(prefix="kregmod-") as folder:
        names = [os.path.join(folder, name) for name in ("ours", "base", "theirs")]
        for name, data in zip(names, (versions.ours, versions.base, versions.theirs), strict=True):
            Path(name).write_bytes(data)
        arguments = [*options, "-p", f"--marker-size={marker_size}"]
        arguments += ["-L", labels.ours, "-L", labels.base, "-L", labels.theirs, *names]
        # `git merge` compares with the histogram algorithm; `git merge-file` can from version 2.44.
        result = run_git(top, "merge-file", "--diff-algorithm=histogram", *arguments)
        if result.returncode == _USAGE_ERROR:
            result = run_git(top, "merge-file", *arguments)
    if not 0 <= result.returncode < 128:
        raise KregmodError(f"git merge-file: {result.stderr.decode(errors='replace').strip()}")
    return Merged(result.stdout, result.returncode)


def merge_across_migration(top: Path, path: str, versions: Versions, labels: Labels, marker_size: int) -> Merged:
    """`path` is relative to `top`. Whatever goes wrong in aligning, the result is git's plain merge."""

    def merged(versions: Versions) -> Merged:
        return merge_file(top, versions, labels, marker_size)

    try:
        file = top.resolve() / path
        tree = open_tree([next(folder for folder in file.parents if folder.is_dir())])
        relative = file.relative_to(tree.root).as_posix()
        try:
            aligned = versions if tree.is_excluded(relative) else align(tree, relative, versions)
        except Unmigrated as case:
            return _merge_into_unmigrated(case, versions, merged)
    except Exception as error:
        cause = error.cause if isinstance(error, Unreadable) else error
        return merged(versions)._replace(notice=f"merged without kregmod's help: {cause}")
    return merged(aligned)._replace(aligned=aligned != versions)


def _merge_into_unmigrated(case: Unmigrated, versions: Versions, merged: Callable[[Versions], Merged]) -> Merged:
    def clean(*texts: bytes) -> bytes | None:
        result = merged(Versions(*texts))
        return None if result.conflicts else result.data

    plain = merged(versions)
    base, ours, theirs = case.sources
    old, new = (ours, theirs) if case.ours else (theirs, ours)
    carried = carry_over(base, old, new, clean) if plain.conflicts else None
    return plain if carried is None else Merged(carried, 0, aligned=True)
