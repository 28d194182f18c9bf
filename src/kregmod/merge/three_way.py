"""Merges the three versions of one file with git's own merge, after aligning them."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.errors import KregmodError
from kregmod.git import run_git
from kregmod.merge.forms import Versions, align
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
    aligned, notice = versions, ""
    try:
        file = top.resolve() / path
        tree = open_tree([next(folder for folder in file.parents if folder.is_dir())])
        relative = file.relative_to(tree.root).as_posix()
        if not tree.is_excluded(relative):
            aligned, backport = align(tree, relative, versions)
            if backport:
                notice = "migrated to take a new-style change; run `kregmod apply` on it for its header and scripts"
    except Exception as error:
        notice = f"merged without kregmod's help: {error.cause if isinstance(error, Unreadable) else error}"
    return merge_file(top, aligned, labels, marker_size)._replace(aligned=aligned != versions, notice=notice)
