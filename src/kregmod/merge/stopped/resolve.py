"""Redoes, from the index, the merges that git left conflicted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from kregmod.cpp.limits import Unreadable
from kregmod.merge.backport.policies import PolicyFiles, carry_family, family_in
from kregmod.merge.migrating import CannotCarry
from kregmod.merge.stopped.markers import is_as_git_left_it, merger_like, sides_of
from kregmod.merge.stopped.removals import Removals, add_missing_headers
from kregmod.merge.stopped.state import (
    Commits,
    Resolution,
    Unmerged,
    blob,
    check_out,
    delete,
    read_checked_out,
    stage,
    stopped_commits,
    unmerged_files,
    with_lf,
)
from kregmod.merge.text_merge import Versions
from kregmod.merge.three_way import merge_across_migration, tree_around
from kregmod.messages import KregmodError
from kregmod.workspace.git import git_line
from kregmod.workspace.tree import CPP_FILES, HEADERS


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
