"""Merges the three versions of one file: aligns them, lets git merge, and checks the result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace
from kregmod.engine.edits import flatten, splice
from kregmod.engine.tidy import deletions
from kregmod.kernels.source import Source
from kregmod.merge.backport.carrying import has_undone_chains, merge_into_old_style
from kregmod.merge.checks.facts import fault_of_merge
from kregmod.merge.migrating import CannotCarry, Migrator, align_script
from kregmod.merge.respelling import follow_migrated_side
from kregmod.merge.styles import Style, lacks, style_of, target_style
from kregmod.merge.text_merge import Labels, Merged, TextMerger, Versions
from kregmod.workspace.opening import open_tree
from kregmod.workspace.tree import Tree


def merge_across_migration(top: Path, path: str, versions: Versions, labels: Labels, marker_size: int) -> Merged:
    """`path` is relative to `top`. Whatever goes wrong in aligning or checking, the result is a conflict."""
    merger = TextMerger(top, labels, marker_size)
    try:
        tree, relative = tree_around(top, path)
        if tree.is_excluded(relative):
            return merger.merge(versions)
        if relative.endswith(".py"):
            aligned = align_script(tree, relative, versions)
            return merger.merge(aligned)._replace(aligned=aligned != versions)
        return _merge_source(Migrator(tree, relative, versions), versions, merger)
    except CannotCarry as obstacle:
        return merger.conflict(versions, str(obstacle))
    except Exception as error:
        cause = error.cause if isinstance(error, Unreadable) else error
        return merger.conflict(versions, f"the merge cannot be checked: {cause}")


def tree_around(top: Path, path: str) -> tuple[Tree, str]:
    """The tree of a file that may not be on disk, and the file's path in it."""
    file = top.resolve() / path
    folder = file.parent
    while not folder.is_dir():
        folder = folder.parent
    tree = open_tree([folder])
    return tree, file.relative_to(tree.root).as_posix()


def is_migration_of(migrator: Migrator, old: bytes, new: bytes) -> bool:
    """Whether `old`, brought to the form of `new`, is `new`."""
    before, after = migrator.read(old), migrator.read(new)
    sources = (before, after, before)
    styles = _styles(migrator, sources)
    try:
        aligned, obstacles, _ = migrator.align_other_code(_migrate_tables(migrator, sources, styles))
    except CannotCarry:
        return False
    return not obstacles and aligned.base != old and aligned.base == aligned.ours


def _merge_source(migrator: Migrator, versions: Versions, merger: TextMerger) -> Merged:
    sources = _read_versions(migrator, versions) if migrator.codemods else []
    if not sources:
        return merger.merge(versions)
    styles = _styles(migrator, sources)
    base, ours, theirs = styles
    if lacks(ours, base) or lacks(theirs, base):
        return merge_into_old_style(migrator, sources, merger, old_is_ours=lacks(ours, base))
    for side in sources[1:]:
        if has_undone_chains(migrator, sources[0], side):
            return merge_into_old_style(migrator, sources, merger, old_is_ours=side is sources[1])
    aligned, obstacles, differed = migrator.align_other_code(_migrate_tables(migrator, sources, styles))
    merged = merger.merge(aligned)._replace(aligned=aligned != versions)
    if obstacles:
        return merger.conflict(aligned, obstacles[0])._replace(aligned=merged.aligned)
    if (merged.aligned or differed) and not merged.conflicts:
        fault = fault_of_merge(sources, migrator.read(merged.data))
        if fault:
            raise CannotCarry(fault)
    return merged


def _styles(migrator: Migrator, sources: Sequence[Source]) -> list[Style]:
    return [style_of(source, migrator.codemods) for source in sources]


def _read_versions(migrator: Migrator, versions: Versions) -> list[Source]:
    """None of them if kregmod can read none: then it has migrated none."""
    sources = []
    problems = []
    for data in versions:
        try:
            sources.append(migrator.read(data))
        except Unreadable as problem:
            problems.append(problem)
    if sources and problems:
        raise problems[0]
    return sources


def _migrate_tables(migrator: Migrator, sources: Sequence[Source], styles: Sequence[Style]) -> list[Source]:
    base, ours, theirs = styles
    if not (lacks(base, ours) or lacks(base, theirs) or lacks(ours, theirs) or lacks(theirs, ours)):
        return list(sources)
    target = target_style(base, ours, theirs)
    on_both_sides = ours.keys() & theirs.keys()
    migrated = []
    for source in sources:
        migrated.append(_reread(source, migrator.migrate_tables(source, target, on_both_sides)))
    model = sources[2] if lacks(ours, theirs) else sources[1]
    respelled = follow_migrated_side(model, sources, migrated)
    results = []
    for source, data in zip(migrated, respelled, strict=True):
        results.append(_reread(source, data))
    return _without_deleted_declarations(results)


def _reread(source: Source, data: bytes) -> Source:
    return source if data == source.text.data else Source(data, source.config, source.headers)


def _without_deleted_declarations(sources: Sequence[Source]) -> list[Source]:
    """The declarations that a migration leaves become neighbours, where unrelated deletions would conflict."""
    base, ours, theirs = sources
    deleted = _declared(base) - (_declared(ours) & _declared(theirs))
    results = []
    for source in sources:
        spans = []
        for item in source.declarations:
            if (item.namespace, item.kernel.key) in deleted and source.text.ends_line(item.end):
                spans.append((item.start, item.end))
        data = source.text.data
        results.append(_reread(source, splice(data, flatten(data, deletions(source, spans)))))
    return results


def _declared(source: Source) -> set[tuple[Namespace, bytes]]:
    return {(item.namespace, item.kernel.key) for item in source.declarations}
