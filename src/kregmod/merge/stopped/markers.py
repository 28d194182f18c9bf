"""Reads the conflict markers of a file, to tell whether someone has edited it since the merge."""

from __future__ import annotations

import os
import re
from pathlib import Path

from kregmod.merge.stopped.state import with_lf
from kregmod.merge.text_merge import MARKER_SIZE, REASON_MARK, Labels, TextMerger, Versions
from kregmod.workspace.git import run_git

_MARKER = re.compile(rb"(?m)^(<{7,}|\|{7,}|>{7,}) ?(.*)")
_CONFLICT = re.compile(
    rb"""
    ^<{7,}.*\n  (?P<ours>(?s:.*?))       # <<<<<<< HEAD, and our lines
    (?: ^\|{7,}.*\n (?s:.*?) )?          # ||||||| base, and its lines
    ^={7,}\n    (?P<theirs>(?s:.*?))     # =======, and their lines
    ^>{7,}.*\n?                          # >>>>>>> topic
    """,
    re.VERBOSE | re.MULTILINE,
)


def merger_like(top: Path, current: bytes) -> TextMerger:
    """One that writes the markers that the file has."""
    labels: dict[bytes, str] = {}
    size = 0
    for marker, label in _MARKER.findall(current):
        labels.setdefault(marker[:1], os.fsdecode(label).partition(REASON_MARK)[0])
        size = size or len(marker)
    usual = Labels()
    found = Labels(labels.get(b"|") or usual.base, labels.get(b"<") or usual.ours, labels.get(b">") or usual.theirs)
    return TextMerger(top, found, size or MARKER_SIZE)


def sides_of(data: bytes) -> tuple[bytes, bytes]:
    """The text with each conflict resolved to ours, and to theirs: the same in every style of markers."""
    return _CONFLICT.sub(rb"\g<ours>", data), _CONFLICT.sub(rb"\g<theirs>", data)


def is_as_git_left_it(merger: TextMerger, path: str, current: bytes, versions: Versions) -> bool:
    recorded = run_git(merger.top, "cat-file", "blob", f"AUTO_MERGE:{path}")
    if recorded.returncode == 0 and with_lf(recorded.stdout) == current:
        return True
    # Older versions of git, `git am` and `git checkout -m` keep no record, so the merge is made again.
    # `git merge` compares with one algorithm and `git checkout -m` with the other.
    for algorithm in ("histogram", "myers"):
        for style in ("--no-diff3", "--diff3"):
            again = merger.merge(versions, style, f"--diff-algorithm={algorithm}")
            if sides_of(with_lf(again.data)) == sides_of(current):
                return True
    return False
