"""Redoes, from the index, the merges that git left conflicted."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from kregmod.cpp.limits import Unreadable
from kregmod.merge.commits import Commits, blob, stopped_commits
from kregmod.merge.headers import add_missing_headers
from kregmod.merge.index import (
    Resolution,
    Unmerged,
    check_out,
    delete,
    read_checked_out,
    stage,
    unmerged_files,
    with_lf,
)
from kregmod.merge.migrating import CannotCarry
from kregmod.merge.policies import carry_family, family_in
from kregmod.merge.removals import Removals
from kregmod.merge.text_merge import REASON_MARK, Labels, TextMerger, Versions
from kregmod.merge.three_way import merge_across_migration, tree_around
from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import git_line, run_git
from kregmod.workspace.tree import CPP_FILES, HEADERS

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
    sources = [path for path in wanted if path.endswith(CPP_FILES)]
    commits = stopped_commits(top) if sources else None
    if commits is None:
        return {}
    try:
        tree, relative = tree_around(top, sources[0])
        found = family_in(tree, commits)
    except KregmodError:  # such as bad settings, which the merge of each file reports
        return {}
    prefix = sources[0].removesuffix(relative)
    members = {prefix + path for files in found[0] for path in files} if found else set()
    conflicted = sorted(members.intersection(wanted))
    if found is None or not conflicted:
        return {}
    try:
        merged = carry_family(top, tree, found[0], old_is_ours=found[1])
        texts = {prefix + path: data for path, data in merged.items()}
        _require_unedited(top, commits, texts)
    except (CannotCarry, Unreadable) as obstacle:
        return _left_to_the_user(conflicted, obstacle.cause if isinstance(obstacle, Unreadable) else str(obstacle))
    return _write_family(top, texts, conflicted)


def _left_to_the_user(conflicted: Sequence[str], cause: str) -> dict[str, Resolution]:
    """A source may still be resolved by itself, as far as it does not need the policy."""
    detail = f"the change to a type policy cannot be carried ({cause}); keep the old header, and edit the chain by hand"
    return {path: Resolution(path, "conflicted", detail) for path in conflicted if path.endswith(HEADERS)}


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
        base, ours, theirs = (blob(top, f"{commit}:{path}") or b"" for commit in commits)
        versions = Versions(base, ours, theirs)
        if not ours and current in (b"", with_lf(theirs)):
            continue
        merger = _merger_like(top, current)
        if _is_as_git_left_it(merger, path, current, versions):
            continue
        by_driver = merge_across_migration(top, path, versions, merger.labels, merger.marker_size)
        if _sides(current) != _sides(with_lf(by_driver.data)):
            raise CannotCarry(f"{path} was edited since the merge")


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
