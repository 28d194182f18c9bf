"""Resolves a file that one side deleted or renamed, where one side did nothing else to it than migrate it."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path

from kregmod.cpp.limits import Unreadable
from kregmod.merge.migrating import CannotCarry, Migrator, align_script
from kregmod.merge.stopped.state import Resolution, Unmerged, blob, check_out, delete, read_checked_out, stage, with_lf
from kregmod.merge.styles import identities
from kregmod.merge.text_merge import MARKER_SIZE, Labels, Versions
from kregmod.merge.three_way import is_migration_of, merge_across_migration, tree_around
from kregmod.workspace.git import is_known
from kregmod.workspace.opening import open_tree
from kregmod.workspace.tree import stem_of

_THEIR_COMMITS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD^", "REBASE_HEAD")


class Removals:
    """Paths are from the top of the work tree."""

    def __init__(self, top: Path, unmerged: Mapping[str, Unmerged]) -> None:
        self._top = top
        self._unmerged = unmerged
        self._texts: dict[str, tuple[bytes, bytes]] = {}  # the base's, and that of the side that kept the file
        for path, file in unmerged.items():
            kept = file.theirs if file.ours is None else file.ours
            if file.is_text and file.base is not None and kept is not None and None in (file.ours, file.theirs):
                self._texts[path] = file.base, kept

    def resolve(self, path: str) -> Resolution:
        if path not in self._texts:
            return Resolution(path, "untouched", "not a conflict between two versions of a text")
        _, kept = self._texts[path]
        if (self._top / path).exists() and read_checked_out(self._top, path) != with_lf(kept):
            return Resolution(path, "edited", "it was edited since the merge, and one side deleted it")
        try:
            successor = self._successor(path)
            followed = self._follow(path, successor) if successor else None
            if followed:
                return followed
            only_migrated = self._was_only_migrated(path)
        except Unreadable as problem:
            return Resolution(path, "untouched", f"one side deleted it, and it cannot be read: {problem.cause}")
        if not only_migrated:
            return Resolution(path, "untouched", "one side deleted it, and the other did more than migrate it")
        delete(self._top, path)
        return Resolution(path, "resolved", "deleted, since the other side only migrated it")

    def _was_only_migrated(self, path: str) -> bool:
        base, kept = self._texts[path]
        tree, relative = tree_around(self._top, path)
        if relative.endswith(".py"):
            try:
                return align_script(tree, relative, Versions(base, kept, base)).base == kept
            except CannotCarry:
                return False
        # Aligning follows a migration by hand or by another release, but leaves out the text of a new policy.
        if is_migration_of(Migrator(tree, relative, (base, kept)), base, kept):
            return True
        # A header gains the policy of its source, so it can go only with that source.
        prefix = path.removesuffix(relative)
        family = {}
        for other, (text, _) in self._texts.items():
            if other.startswith(prefix) and stem_of(other) == stem_of(path):
                family[other.removeprefix(prefix)] = text
        at_base = tree.with_texts(family)
        for other, text in family.items():
            if Migrator(at_base, other, [text]).migrate_fully(text).get(relative) == kept:
                return True
        return False

    def _successor(self, path: str) -> str | None:
        """The one file that only the deleting side has, and whose tables are in the functions of the deleted one."""
        base, _ = self._texts[path]
        tree, relative = tree_around(self._top, path)
        prefix = path.removesuffix(relative)
        keeper = "HEAD" if self._unmerged[path].theirs is None else self._their_commit()
        migrator = Migrator(tree, relative, [base])
        if keeper is None or not migrator.codemods:
            return None
        functions = identities(migrator.read(base)).keys()
        found = []
        for other in open_tree([tree.root]).selected_with([tree.config.table_type.encode()]):
            if prefix + other in self._unmerged or blob(self._top, f"{keeper}:{prefix}{other}") is not None:
                continue
            text = blob(self._top, f":0:{prefix}{other}")
            if text is not None and functions & identities(migrator.read(text)).keys():
                found.append(prefix + other)
        return found[0] if len(found) == 1 else None

    def _follow(self, path: str, successor: str) -> Resolution | None:
        """Merges under the new name, if that is clean and the file there is as git left it."""
        base, kept = self._texts[path]
        renamed = blob(self._top, f":0:{successor}") or b""
        if read_checked_out(self._top, successor) != with_lf(renamed):
            return None
        merged = merge_across_migration(self._top, successor, Versions(base, kept, renamed), Labels(), MARKER_SIZE)
        if merged.conflicts or not merged.aligned:
            return None
        check_out(self._top, successor, merged.data)
        add_missing_headers(self._top, successor, merged.data)
        stage(self._top, successor)
        delete(self._top, path)
        return Resolution(path, "resolved", f"followed its rename to {successor}")

    def _their_commit(self) -> str | None:
        for name in _THEIR_COMMITS:
            if is_known(self._top, name):
                return name
        return None


def add_missing_headers(top: Path, path: str, data: bytes) -> None:
    tree, relative = tree_around(top, path)
    prefix = path.removesuffix(relative)
    for planned, text in Migrator(tree, relative, [data]).migrate_fully(data).items():
        is_included = os.fsencode(posixpath.basename(planned)) + b'"' in data
        if is_included and not (tree.root / planned).exists():
            (tree.root / planned).parent.mkdir(parents=True, exist_ok=True)
            check_out(top, prefix + planned, with_lf(text))
            stage(top, prefix + planned)
