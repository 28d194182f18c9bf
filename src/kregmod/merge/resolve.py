"""Redoes, from the index, the merges that git left conflicted."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from kregmod.git import git, git_fields, git_line, run_git
from kregmod.merge.text_merge import Labels, Versions, merge_file
from kregmod.merge.three_way import merge_across_migration
from kregmod.rewrite.write import write_atomically

_MARKER = re.compile(rb"(?m)^(<{7,}|\|{7,}|>{7,}) ?([^\r\n]*)")
_STYLES = ("--no-diff3", "--diff3", "--zdiff3")


class Resolution(NamedTuple):
    path: str  # from the top of the work tree
    status: Literal["resolved", "conflicted", "edited", "untouched"]
    detail: str


def resolve(paths: Sequence[Path]) -> Iterator[Resolution]:
    here = Path.cwd()
    top = Path(git_line(here, "rev-parse", "--show-toplevel"))
    wanted = [os.fspath(path) for path in paths] or [os.fspath(top)]
    stages: dict[str, dict[str, str]] = defaultdict(dict)
    for row in git_fields(here, "--literal-pathspecs", "ls-files", "-z", "--unmerged", "--full-name", "--", *wanted):
        description, _, path = row.partition("\t")
        mode, blob, stage = description.split()
        stages[path][stage if mode.startswith("100") else "special"] = blob
    for path, blobs in stages.items():
        yield _resolve_file(top, path, blobs)


def _resolve_file(top: Path, path: str, blobs: dict[str, str]) -> Resolution:
    if "special" in blobs or not {"2", "3"} <= blobs.keys():
        return Resolution(path, "untouched", "not a conflict between two versions of a text")
    # With the filters, the versions have the line endings of the work tree.
    contents = (git(top, "cat-file", "--filters", f"--path={path}", blobs[n]) if n in blobs else b"" for n in "123")
    versions = Versions(*contents)
    if any(b"\0" in data for data in versions):
        return Resolution(path, "untouched", "not a conflict between two versions of a text")
    file = top / path
    current = file.read_bytes() if file.is_file() else b""
    markers = {match[1][:1]: match for match in reversed(list(_MARKER.finditer(current)))}
    found = (os.fsdecode(markers[mark][2]) if mark in markers else "" for mark in (b"|", b"<", b">"))
    labels = Labels(*(label or default for label, default in zip(found, Labels(), strict=True)))
    size = len(markers[b"<"][1]) if b"<" in markers else 7
    merged = merge_across_migration(top, path, versions, labels, size)
    if not merged.aligned:
        return Resolution(path, "untouched", merged.notice or "the conflict has nothing to do with the migration")
    if current != merged.data:
        if not _is_as_git_left_it(top, path, current, versions, size):
            return Resolution(path, "edited", "it was edited since the merge; `git checkout -m` on it starts afresh")
        write_atomically(file, merged.data)
    if merged.conflicts:
        return Resolution(path, "conflicted", f"real conflicts remain: {merged.conflicts}")
    git(top, "--literal-pathspecs", "add", "--", path)
    return Resolution(path, "resolved", merged.notice or "staged")


def _is_as_git_left_it(top: Path, path: str, current: bytes, versions: Versions, size: int) -> bool:
    recorded = run_git(top, "cat-file", "--filters", f"AUTO_MERGE:{path}")
    if recorded.returncode == 0 and recorded.stdout == current:
        return True
    # Older versions of git, `git am` and `git checkout -m` keep no record, so the merge is made again.
    unlabelled = _MARKER.sub(rb"\1", current)
    merges = (merge_file(top, versions, Labels(), size, style) for style in _STYLES)
    return any(_MARKER.sub(rb"\1", merged.data) == unlabelled for merged in merges)
