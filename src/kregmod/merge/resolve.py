"""Redoes, from the index, the merges that git left conflicted, also of a file that one side deleted."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from kregmod.cpp.text import Unreadable
from kregmod.merge.migrating import CannotCarry, Migrator, align_script
from kregmod.merge.policies import PolicyFiles, carry_family, family_in
from kregmod.merge.stopped import (
    Commits,
    Resolution,
    Unmerged,
    blob,
    check_out,
    delete,
    is_as_git_left_it,
    merger_like,
    read_checked_out,
    sides_of,
    stage,
    stopped_commits,
    unmerged_files,
    with_lf,
)
from kregmod.merge.styles import identities
from kregmod.merge.text_merge import MARKER_SIZE, Labels, Versions
from kregmod.merge.three_way import is_migration_of, merge_across_migration, tree_around
from kregmod.messages import KregmodError
from kregmod.workspace.git import git_line, is_known
from kregmod.workspace.tree import CPP_FILES, HEADERS, open_tree, stem_of

_THEIR_COMMITS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD^", "REBASE_HEAD")


def resolve(paths: Sequence[Path]) -> Iterator[Resolution]:
    here = Path.cwd()
    top = Path(git_line(here, "rev-parse", "--show-toplevel"))
    wanted = unmerged_files(here, paths or [top])
    removals = Removals(top, unmerged_files(top, [top]) if paths else wanted)
    carried = _carry_policies(top, wanted)
    yield from carried.values()
    for path, file in wanted.items():
        if path in carried:
            continue
        if file.is_text and file.ours is not None and file.theirs is not None:
            yield _resolve_text(top, path, Versions(file.base or b"", file.ours, file.theirs))
        else:
            yield removals.resolve(path)


def _carry_policies(top: Path, wanted: Mapping[str, Unmerged]) -> dict[str, Resolution]:
    """A policy's header and its users are resolved together, or not at all."""
    sources = []
    for path in wanted:
        if path.endswith(CPP_FILES):
            sources.append(path)
    commits = stopped_commits(top) if sources else None
    if commits is None:
        return {}
    try:
        tree, relative = tree_around(top, sources[0])
        found = family_in(tree, commits)
    except KregmodError:  # such as bad settings, which the merge of each file reports
        return {}
    if found is None:
        return {}
    family, old_is_ours = found
    prefix = sources[0].removesuffix(relative)
    conflicted = sorted(_paths_of(family, prefix).intersection(wanted))
    if not conflicted:
        return {}
    try:
        merged = carry_family(top, tree, family, old_is_ours=old_is_ours)
        texts = {prefix + path: data for path, data in merged.items()}
        _require_unedited(top, commits, texts)
    except CannotCarry as obstacle:
        return _left_to_the_user(conflicted, str(obstacle))
    except Unreadable as problem:
        return _left_to_the_user(conflicted, problem.cause)
    return _write_family(top, texts, conflicted)


def _paths_of(family: PolicyFiles, prefix: str) -> set[str]:
    """From the top of the work tree."""
    paths = set()
    for files in family:
        for path in files:
            paths.add(prefix + path)
    return paths


def _left_to_the_user(conflicted: Sequence[str], cause: str) -> dict[str, Resolution]:
    """A source may still be resolved by itself, as far as it does not need the policy."""
    detail = f"the change to a type policy cannot be carried ({cause}); keep the old header, and edit the chain by hand"
    results = {}
    for path in conflicted:
        if path.endswith(HEADERS):
            results[path] = Resolution(path, "conflicted", detail)
    return results


def _write_family(top: Path, texts: Mapping[str, bytes | None], conflicted: Sequence[str]) -> dict[str, Resolution]:
    results = {}
    for path, data in texts.items():
        if path not in conflicted and blob(top, f":0:{path}") == data:
            continue
        if data is None:
            delete(top, path)
            results[path] = Resolution(path, "resolved", "deleted, since it tests a policy that this branch lacks")
        else:
            check_out(top, path, data)
            stage(top, path)
            results[path] = Resolution(path, "resolved", "staged, with chains in place of type policies")
    return results


def _require_unedited(top: Path, commits: Commits, paths: Iterable[str]) -> None:
    for path in paths:
        current = read_checked_out(top, path)
        texts = []
        for commit in commits:
            texts.append(blob(top, f"{commit}:{path}") or b"")
        versions = Versions(*texts)
        if not versions.ours and current in (b"", with_lf(versions.theirs)):
            continue
        merger = merger_like(top, current)
        if is_as_git_left_it(merger, path, current, versions):
            continue
        by_driver = merge_across_migration(top, path, versions, merger.labels, merger.marker_size)
        if sides_of(current) != sides_of(with_lf(by_driver.data)):
            raise CannotCarry(f"{path} was edited since the merge")


def _resolve_text(top: Path, path: str, versions: Versions) -> Resolution:
    current = read_checked_out(top, path)
    merger = merger_like(top, current)
    merged = merge_across_migration(top, path, versions, merger.labels, merger.marker_size)
    if not merged.aligned:
        return Resolution(path, "untouched", merged.notice or "the conflict has nothing to do with the migration")
    if sides_of(current) != sides_of(with_lf(merged.data)):
        if not is_as_git_left_it(merger, path, current, versions):
            return Resolution(path, "edited", "it was edited since the merge; `git checkout -m` on it starts afresh")
        check_out(top, path, merged.data)
    if merged.conflicts:
        return Resolution(path, "conflicted", merged.notice or f"real conflicts remain: {merged.conflicts}")
    add_missing_headers(top, path, merged.data)
    stage(top, path)
    return Resolution(path, "resolved", merged.notice or "staged")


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
