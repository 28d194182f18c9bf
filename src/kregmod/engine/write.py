"""Writes changes so that no file is ever half written and no one else's edit is lost."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kregmod.engine.change import Change
from kregmod.messages.errors import KregmodError

_SUFFIX = ".kregmod-tmp"


def write_changes(root: Path, changes: Sequence[Change]) -> None:
    """Stages every file before it replaces any, so a full disk or a locked folder changes nothing."""
    targets = [Path(os.path.realpath(root / change.path)) for change in changes]
    folders: list[Path] = []
    staged: list[Path] = []
    done = 0
    try:
        for change, target in zip(changes, targets, strict=True):
            folders += reversed([folder for folder in target.parents if not folder.exists()])
            target.parent.mkdir(parents=True, exist_ok=True)
            staged.append(_temporary(target))
            _stage(staged[-1], target, change.after)
        for change, target in zip(changes, targets, strict=True):
            _is_pending(change, target)
        for change, target, temporary in zip(changes, targets, staged, strict=True):
            _replace(change, target, temporary)
            done += 1
    except (OSError, _ChangedMeanwhile) as error:
        cause = (error.strerror or error) if isinstance(error, OSError) else "it changed since kregmod read it"
        state = f"{done} of {len(changes)} files were written and the tree still builds" if done else "Nothing changed"
        raise KregmodError(f"cannot write {target}: {cause}. {state}; run the command again to finish.") from None
    finally:
        for temporary in staged:
            with suppress(OSError):
                temporary.unlink()
        for folder in reversed(folders):
            with suppress(OSError):  # it stays if a file was written into it
                folder.rmdir()


def write_atomically(target: Path, data: bytes) -> None:
    target = Path(os.path.realpath(target))
    temporary = _temporary(target)
    try:
        _stage(temporary, target, data)
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


class _ChangedMeanwhile(Exception):
    pass


def _temporary(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}{_SUFFIX}")


def _stage(temporary: Path, target: Path, data: bytes) -> None:
    with open(temporary, "xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):
        if hasattr(os, "chown"):
            _keep_owners(temporary, target.stat())
        shutil.copymode(target, temporary)


def _keep_owners(temporary: Path, original: os.stat_result) -> None:
    """One at a time: a member of the group may keep the group, but only root the owner."""
    for owner, group in ((-1, original.st_gid), (original.st_uid, -1)):
        with suppress(PermissionError):
            os.chown(temporary, owner, group)


def _is_pending(change: Change, target: Path) -> bool:
    """False if another run has made this very change."""
    current = target.read_bytes() if target.exists() else None
    if current not in (change.before, change.after):
        raise _ChangedMeanwhile
    return current != change.after


def _replace(change: Change, target: Path, temporary: Path) -> None:
    try:
        if _is_pending(change, target):
            os.replace(temporary, target)
    except FileNotFoundError:  # another run wrote the file and swept up
        if _is_pending(change, target):
            raise
    if len(target.name) < 50:  # sweep up after a run that was killed
        for stale in target.parent.glob(f".{glob.escape(target.name)}.{'?' * 8}{_SUFFIX}"):
            with suppress(OSError):
                stale.unlink()
