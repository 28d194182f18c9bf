"""Redoes, from the index, the merges that git left conflicted."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kregmod.merge.headers import add_missing_headers
from kregmod.merge.index import Resolution, check_out, read_checked_out, stage, unmerged_files, with_lf
from kregmod.merge.removals import Removals
from kregmod.merge.text_merge import REASON_MARK, Labels, TextMerger, Versions
from kregmod.merge.three_way import merge_across_migration
from kregmod.workspace.git import git_line, run_git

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


def resolve(paths: Sequence[Path]) -> Iterator[Resolution]:
    here = Path.cwd()
    top = Path(git_line(here, "rev-parse", "--show-toplevel"))
    wanted = unmerged_files(here, paths or [top])
    removals = Removals(top, unmerged_files(top, [top]) if paths else wanted)
    for path, file in wanted.items():
        if file.is_text and file.ours is not None and file.theirs is not None:
            yield _resolve_text(top, path, Versions(file.base or b"", file.ours, file.theirs))
        else:
            yield removals.resolve(path)


def _resolve_text(top: Path, path: str, versions: Versions) -> Resolution:
    current = read_checked_out(top, path)
    merger = _merger_like(top, current)
    merged = merge_across_migration(top, path, versions, merger.labels, merger.marker_size)
    if not merged.aligned:
        return Resolution(path, "untouched", merged.notice or "the conflict has nothing to do with the migration")
    if _sides(current) != _sides(with_lf(merged.data)):
        if not _is_as_git_left_it(merger, path, current, versions):
            return Resolution(path, "edited", "it was edited since the merge; `git checkout -m` on it starts afresh")
        check_out(top, path, merged.data)
    if merged.conflicts:
        return Resolution(path, "conflicted", merged.notice or f"real conflicts remain: {merged.conflicts}")
    add_missing_headers(top, path, merged.data)
    stage(top, path)
    return Resolution(path, "resolved", merged.notice or "staged")


def _merger_like(top: Path, current: bytes) -> TextMerger:
    """One that writes the markers that the file has."""
    labels: dict[bytes, str] = {}
    size = 0
    for marker, label in _MARKER.findall(current):
        labels.setdefault(marker[:1], os.fsdecode(label).partition(REASON_MARK)[0])
        size = size or len(marker)
    usual = Labels()
    found = Labels(labels.get(b"|") or usual.base, labels.get(b"<") or usual.ours, labels.get(b">") or usual.theirs)
    return TextMerger(top, found, size or 7)


def _sides(data: bytes) -> tuple[bytes, bytes]:
    """The text with each conflict resolved to ours, and to theirs: the same in every style of markers."""
    return _CONFLICT.sub(rb"\g<ours>", data), _CONFLICT.sub(rb"\g<theirs>", data)


def _is_as_git_left_it(merger: TextMerger, path: str, current: bytes, versions: Versions) -> bool:
    recorded = run_git(merger.top, "cat-file", "blob", f"AUTO_MERGE:{path}")
    if recorded.returncode == 0 and with_lf(recorded.stdout) == current:
        return True
    # Older versions of git, `git am` and `git checkout -m` keep no record, so the merge is made again.
    # `git merge` compares with one algorithm and `git checkout -m` with the other.
    for algorithm in ("histogram", "myers"):
        for style in ("--no-diff3", "--diff3"):
            again = merger.merge(versions, style, f"--diff-algorithm={algorithm}")
            if _sides(with_lf(again.data)) == _sides(current):
                return True
    return False
