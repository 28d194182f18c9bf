"""Writes changes that only build together. Until all are written, a journal in the root holds the former texts."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kregmod.messages import KregmodError
from kregmod.workspace.writing import JOURNAL, FileChange, WriteFailed, replace_files, sweep_up


class _Rewrite(NamedTuple):
    path: str
    before: bytes
    result: bytes


def write_together(root: Path, changes: Sequence[FileChange]) -> None:
    """All of these existing files, or none. Only a kill leaves some, for `restore_interrupted`."""
    if not changes:
        return
    rewrites = [_Rewrite(change.path, change.before or b"", change.result or b"") for change in changes]
    journal = open(root / JOURNAL, "x", encoding="ascii")  # noqa: SIM115 - only its maker may delete it
    try:
        with journal:
            json.dump([(path, old.decode("latin-1"), new.decode("latin-1")) for path, old, new in rewrites], journal)
            journal.flush()
            os.fsync(journal.fileno())
        replace_files(root, rewrites)
    except WriteFailed as failure:
        _take_back(root, rewrites)
        raise KregmodError(f"{failure.cause}. Nothing changed; run the command again.") from None
    except (KeyboardInterrupt, OSError):
        _take_back(root, rewrites)
        raise
    (root / JOURNAL).unlink()


def restore_interrupted(root: Path) -> list[str]:
    """Takes back what a killed run wrote, unless that is all of it. Gives the files that it restored."""
    if not (root / JOURNAL).exists():
        return []
    try:
        stored = json.loads((root / JOURNAL).read_bytes())
        rewrites = [_Rewrite(path, old.encode("latin-1"), new.encode("latin-1")) for path, old, new in stored]
    except (ValueError, TypeError, AttributeError):  # it was cut short, so no file was replaced yet
        rewrites = []
    for rewrite in rewrites:
        if _text(root, rewrite.path) not in (rewrite.before, rewrite.result):
            raise KregmodError(
                f"an interrupted run left some files changed, and {rewrite.path} has changed since. Take that "
                f"edit back; or, to keep all files as they are, delete {JOURNAL} and run `kregmod sync`"
            )
    is_complete = all(_text(root, rewrite.path) == rewrite.result for rewrite in rewrites)
    return _take_back(root, [] if is_complete else rewrites)


def _take_back(root: Path, rewrites: Sequence[_Rewrite]) -> list[str]:
    written = [_Rewrite(path, new, old) for path, old, new in rewrites if _text(root, path) == new]
    try:
        replace_files(root, written)
    except WriteFailed as failure:
        advice = "Some files are changed and others are not; the next `bump` or `sync` restores them first."
        raise KregmodError(f"{failure.cause}. {advice}") from None
    for rewrite in rewrites:
        sweep_up(root / rewrite.path)
    (root / JOURNAL).unlink()
    return [rewrite.path for rewrite in written]


def _text(root: Path, path: str) -> bytes | None:
    """None for what is no file of the tree. A journal may have come with someone's branch."""
    file = (root / path).resolve()
    is_inside = file.is_relative_to(root) and ".git" not in file.relative_to(root).parts
    return file.read_bytes() if is_inside and file.is_file() else None
