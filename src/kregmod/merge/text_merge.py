"""git's own three-way merge of texts."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kregmod.errors import KregmodError
from kregmod.git import run_git

_USAGE_ERROR = 129


class Versions(NamedTuple):
    base: bytes
    ours: bytes
    theirs: bytes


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
