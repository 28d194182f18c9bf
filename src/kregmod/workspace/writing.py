"""Writes changes so that no file is ever half written and no one else's edit is lost."""

import glob
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from kregmod.messages import KregmodError

JOURNAL = ".kregmod-journal"
_SUFFIX = ".kregmod-tmp"
_LONGEST_NAME = 50


class FileChange(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def before(self) -> bytes | None: ...
    @property
    def result(self) -> bytes | None: ...


class WriteFailed(KregmodError):
    def __init__(self, cause: str, done: int, total: int) -> None:
        state = f"{done} of {total} files were written and the tree still builds" if done else "Nothing changed"
        super().__init__(f"{cause}. {state}; run the command again to finish.")
        self.cause = cause


def reject_interrupted(root: Path) -> None:
    if (root / JOURNAL).exists():
        raise KregmodError("a `bump` or `sync` was killed while it wrote; run it again first, without --diff")


def write_changes(root: Path, changes: Sequence[FileChange]) -> None:
    """For changes in an order in which the tree builds after each."""
    reject_interrupted(root)
    replace_files(root, changes)


def replace_files(root: Path, changes: Sequence[FileChange]) -> None:
    """Stages every file before it replaces any, so a full disk or a locked folder changes nothing."""
    writes = [_Write(change, root) for change in changes]
    done = 0
    try:
        for write in writes:
            write.stage()
        for write in writes:
            write.is_pending()
        for write in writes:
            write.replace()
            done += 1
    except (OSError, _ChangedMeanwhile) as error:
        cause = getattr(error, "strerror", None) or error
        raise WriteFailed(f"cannot write {write.target}: {cause}", done, len(changes)) from None
    finally:
        for write in reversed(writes):
            write.clean_up()


class _Write:
    """The steps of writing one change."""

    def __init__(self, change: FileChange, root: Path) -> None:
        self.change = change
        self.target = Path(os.path.realpath(root / change.path))
        self._temporary = _temporary(self.target)
        self._new_folders = [folder for folder in self.target.parents if not os.path.exists(folder)]

    def stage(self) -> None:
        """Also for a file that is to be deleted, so that a locked folder shows before any file is replaced."""
        self.target.parent.mkdir(parents=True, exist_ok=True)
        _stage(self._temporary, self.target, self.change.result or b"")

    def is_pending(self) -> bool:
        """False if another run has made this very change. Raises if someone has made another."""
        current = self.target.read_bytes() if self.target.exists() else None
        if current not in (self.change.before, self.change.result):
            raise _ChangedMeanwhile("it changed since kregmod read it")
        return current != self.change.result

    def replace(self) -> None:
        try:
            is_pending = self.is_pending()
            if is_pending and self.change.result is None:
                self.target.unlink()
            elif is_pending:
                os.replace(self._temporary, self.target)
        except FileNotFoundError:  # another run wrote the file and swept up
            if self.is_pending():
                raise
        sweep_up(self.target)

    def clean_up(self) -> None:
        with suppress(OSError):
            self._temporary.unlink()
        for folder in self._new_folders:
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
    return target.with_name(f".{target.name[:_LONGEST_NAME]}.{os.urandom(4).hex()}{_SUFFIX}")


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


def sweep_up(target: Path) -> None:
    """Deletes the temporary files that killed runs left for a file."""
    if len(target.name) >= _LONGEST_NAME:  # a shortened name may be another file's too
        return
    for stale in target.parent.glob(f".{glob.escape(target.name)}.????????{_SUFFIX}"):
        with suppress(OSError):
            stale.unlink()


class _Rewrite(NamedTuple):
    path: str
    before: bytes
    result: bytes


def write_together(root: Path, changes: Sequence[FileChange]) -> None:
    """All of these existing files, or none. Until all are written, a journal in the root holds the former texts."""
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
