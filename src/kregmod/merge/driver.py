"""The merge driver: what git runs for a file that both sides changed."""

from __future__ import annotations

import os
import re
from pathlib import Path

from kregmod.merge.text_merge import Labels, Merged, Versions
from kregmod.merge.three_way import merge_across_migration
from kregmod.workspace.git import run_git
from kregmod.workspace.writing import write_atomically


def drive(base: Path, ours: Path, theirs: Path, path: str, marker_size: int, given: Labels) -> Merged:
    """Leaves the result in `ours`, which changes last and at once, so that a fall-back finds it whole."""
    top = Path.cwd()
    versions = Versions(base.read_bytes(), ours.read_bytes(), theirs.read_bytes())
    # Before version 2.44 git does not know the placeholders for labels, and passes them on as they are.
    labels = _labels_from_state(top) if not given.ours or given.ours.startswith("%") else given
    merged = merge_across_migration(top, path, versions, labels, marker_size)
    write_atomically(ours, merged.data)
    return merged


def _labels_from_state(top: Path) -> Labels:
    for variable, name in os.environ.items():
        if re.fullmatch("GITHEAD_[0-9a-f]{40,}", variable):  # `git merge` sets it for what it merges
            return Labels(theirs=name)
    commit = _commit_being_rebased(top)
    return Labels(base=f"parent of {commit}", theirs=commit) if commit else Labels()


def _commit_being_rebased(top: Path) -> str:
    """Its short name and subject; empty outside a rebase."""
    where = run_git(top, "rev-parse", "--git-path", "rebase-merge/done").stdout
    done = top / os.fsdecode(where).rstrip("\n")
    steps = done.read_bytes().splitlines() if done.is_file() else []
    step = re.match(rb"\w+ ([0-9a-f]{7,})\b", steps[-1]) if steps else None
    if not step:
        return ""
    described = run_git(top, "log", "-1", "--no-show-signature", "--format=%h (%s)", step[1].decode())
    return os.fsdecode(described.stdout).strip()
