"""Merges the three versions of one file with git's own merge, after aligning them."""

from __future__ import annotations

from pathlib import Path

from kregmod.cpp.limits import Unreadable
from kregmod.merge.backport import Merge, carry_over
from kregmod.merge.forms import Unmigrated, align
from kregmod.merge.text_merge import Labels, Merged, Versions, merge_file
from kregmod.tree import open_tree


def merge_across_migration(top: Path, path: str, versions: Versions, labels: Labels, marker_size: int) -> Merged:
    """`path` is relative to `top`. Whatever goes wrong in aligning, the result is git's plain merge."""

    def merged(versions: Versions, *options: str) -> Merged:
        return merge_file(top, versions, labels, marker_size, *options)

    try:
        file = top.resolve() / path
        tree = open_tree([next(folder for folder in file.parents if folder.is_dir())])
        relative = file.relative_to(tree.root).as_posix()
        try:
            aligned = versions if tree.is_excluded(relative) else align(tree, relative, versions)
        except Unmigrated as case:
            return _merge_into_unmigrated(case, versions, merged)
    except Exception as error:
        cause = error.cause if isinstance(error, Unreadable) else error
        return merged(versions)._replace(notice=f"merged without kregmod's help: {cause}")
    return merged(aligned)._replace(aligned=aligned != versions)


def _merge_into_unmigrated(case: Unmigrated, versions: Versions, merged: Merge) -> Merged:
    def with_old_first(texts: Versions, *options: str) -> Merged:
        base, old, new = texts
        return merged(texts if case.ours else Versions(base, new, old), *options)

    plain = merged(versions)
    base, ours, theirs = case.sources
    old, new = (ours, theirs) if case.ours else (theirs, ours)
    return (plain.conflicts and carry_over(base, old, new, with_old_first)) or plain
