"""Merges the three versions of one file: aligns them, lets git merge, and checks the result."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import Unreadable
from kregmod.engine.edits import Edit
from kregmod.engine.tidy import deletions
from kregmod.kernels.source import Source
from kregmod.merge.backport.carrying import has_undone_chains, merge_into_old_style
from kregmod.merge.checks import fault_of_merge
from kregmod.merge.migrating import CannotCarry, Migrator, align_script
from kregmod.merge.respelling import reread, with_one_check, with_one_name_and_layout
from kregmod.merge.rows import merge_tables_apart
from kregmod.merge.styles import Style, codemods_anywhere, lacks, style_of, target_style
from kregmod.merge.text_merge import Labels, Merged, TextMerger, Versions
from kregmod.workspace.tree import Tree, open_tree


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
        migrated = _migrate_tables(migrator, sources, styles)[0] if _differ(styles) else sources
        aligned, obstacles, _ = migrator.align_other_code(migrated)
    except CannotCarry:
        return False
    return not obstacles and aligned.base != old and aligned.base == aligned.ours


def _merge_source(migrator: Migrator, versions: Versions, merger: TextMerger) -> Merged:
    sources = _read_versions(migrator, versions) if migrator.codemods else []
    if not sources:
        return merger.merge(versions)
    sources = migrator.give_way(sources)
    styles = _styles(migrator, sources)
    base, ours, theirs = styles
    if lacks(ours, base) or lacks(theirs, base):
        return merge_into_old_style(migrator, sources, merger, old_is_ours=lacks(ours, base))
    for side in sources[1:]:
        if has_undone_chains(migrator, sources[0], side):
            return merge_into_old_style(migrator, sources, merger, old_is_ours=side is sources[1])
    migrated, spare_includes = sources, set[bytes]()
    if _differ(styles) or (codemods_anywhere(base) and merger.merge(versions).conflicts):
        migrated, spare_includes = _migrate_tables(migrator, sources, styles)
    aligned, obstacles, differed = migrator.align_other_code(migrated)
    merged = merger.merge(aligned)._replace(aligned=aligned != versions)
    if merged.conflicts and migrated is not sources:
        merged = merge_tables_apart([migrator.read(data) for data in aligned], merger)._replace(aligned=True)
    if obstacles:
        return merger.conflict(aligned, obstacles[0])._replace(aligned=merged.aligned)
    if (merged.aligned or differed) and not merged.conflicts:
        fault = fault_of_merge(sources, migrator.read(merged.data), spare_includes)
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


def _migrate_tables(
    migrator: Migrator, sources: Sequence[Source], styles: Sequence[Style]
) -> tuple[list[Source], set[bytes]]:
    """The versions in one style and spelling, and the includes that only kregmod's own checks needed."""
    base, ours, theirs = styles
    target = target_style(base, ours, theirs)
    on_both_sides = ours.keys() & theirs.keys()
    migrated = []
    for source in sources:
        data = migrator.migrate_tables(source, target, on_both_sides) if _differ(styles) else source.text.data
        migrated.append(reread(source, [Edit(0, len(source.text.data), data)]))
    migrated, spare = with_one_check(sources, migrated)
    return _without_deleted_declarations(with_one_name_and_layout(migrated)), spare


def _differ(styles: Sequence[Style]) -> bool:
    return any(lacks(one, other) for one, other in permutations(styles, 2))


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
        results.append(reread(source, deletions(source, spans)))
    return results


def _declared(source: Source) -> set[tuple[Namespace, bytes]]:
    return {(item.namespace, item.kernel.key) for item in source.declarations}
