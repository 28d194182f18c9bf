"""Merges the three versions of one file: aligns them, lets git merge, and checks the result."""

from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from kregmod.cpp.text import Unreadable
from kregmod.engine.draft import Project
from kregmod.kernels.chains import find_chains
from kregmod.kernels.source import Source
from kregmod.merge.checks import fault_of_merge, fault_of_names, lost_comment, new_style_in
from kregmod.merge.migrating import CannotCarry, Migrator, align_script
from kregmod.merge.styles import (
    codemods_anywhere,
    has_generated_checks,
    has_own_checks,
    lacks,
    merge_tables_apart,
    target_style,
    versions_of,
    with_one_layout,
    without_checks,
)
from kregmod.merge.take_back import (
    change_taken_back,
    lacks_the_migration,
    other_code_undone,
    taken_back,
    with_chains_of,
    without_generated_checks,
)
from kregmod.merge.text_merge import Merged, TextMerger, Versions
from kregmod.workspace.tree import Tree, open_tree


def merge_across_migration(merger: TextMerger, path: str, versions: Versions) -> Merged:
    """`path` starts at `merger.top`. Whatever goes wrong in aligning or checking, the result is a conflict."""
    try:
        tree, relative = tree_around(merger.top, path)
        if tree.is_excluded(relative):
            return merger.merge(versions)
        if relative.endswith(".py"):
            aligned = align_script(tree, relative, versions)
            return merger.merge(aligned)._replace(aligned=aligned != versions)
        return _merge_source(Migrator(Project(tree), relative, versions), versions, merger)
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


def _merge_source(migrator: Migrator, versions: Versions, merger: TextMerger) -> Merged:
    """Having run kregmod never makes a merge harder:

    1. Bring the three versions to the migrated style, merge as git does, and check the result.
    2. If that fails, take kregmod's changes back, merge as git does, and migrate what can be.
    3. If that conflicts too, show the smaller conflict.

    A backport goes the other way, since its branch lacks what migrated code needs.
    """
    sources = _read_versions(migrator, versions) if migrator.codemods else []
    if not sources:
        return merger.merge(versions)
    sources = migrator.give_way(sources)
    for side in sources[1:]:
        if lacks_the_migration(migrator, sources[0], side):
            return _merge_into_old_style(migrator, sources, side, merger)
    migrated = _merge_migrated(migrator, sources, merger)
    try:
        plain = _merge_taken_back(migrator, sources, merger) if migrated.conflicts else migrated
    except (CannotCarry, Unreadable):
        return migrated
    if plain.conflicts and any(other_code_undone(migrator, side) is not side for side in sources[1:]):
        return plain  # the call of a policy would not show its types
    return min(migrated, plain, key=merger.conflicted_lines)


def _merge_into_old_style(migrator: Migrator, sources: Sequence[Source], old: Source, merger: TextMerger) -> Merged:
    """git's own merge serves if it passes the check. Otherwise the base and the other side are taken back."""
    base, new = sources[0], sources[2 if old is sources[1] else 1]
    has_policies = other_code_undone(migrator, old) is not old
    undone = [source if has_policies else other_code_undone(migrator, source) for source in (base, new)]
    for obstacle in migrator.align_other_code((undone[0], old, undone[1])).obstacles:
        raise CannotCarry(obstacle)
    merged = merger.merge(versions_of(sources))
    if not merged.conflicts and undone == [base, new]:
        result = migrator.read(merged.data)
        if not new_style_in(migrator, result, old) and not fault_of_merge(sources, result):
            return merged
    old_base, old_new = change_taken_back(migrator, old, base, new)
    plain = (old_base, old, old_new) if old is sources[1] else (old_base, old_new, old)
    merged = merger.merge(versions_of(plain))._replace(aligned=True)
    if not merged.conflicts:
        result = migrator.read(merged.data)
        if (
            fault := new_style_in(migrator, result, old)
            or fault_of_names(plain, result)
            or lost_comment(base, old, result)
        ):
            raise CannotCarry(fault)
    return merged


def _merge_migrated(migrator: Migrator, sources: Sequence[Source], merger: TextMerger) -> Merged:
    versions = versions_of(sources)
    try:
        if any(map(has_own_checks, sources[1:])) and not has_generated_checks(sources[0]):  # a person's checks win
            sources = [item if has_own_checks(item) else without_generated_checks(migrator, item) for item in sources]
        migrated = _in_one_style(migrator, sources, merger)
    except CannotCarry as obstacle:
        return merger.conflict(versions, str(obstacle))
    aligned, obstacles, differed = migrator.align_other_code(migrated)
    merged = merger.merge(aligned)._replace(aligned=aligned != versions)
    if merged.conflicts and migrated is not sources:
        merged = merge_tables_apart([migrator.read(data) for data in aligned], merger)._replace(aligned=True)
    if obstacles:
        return merger.conflict(aligned, obstacles[0])._replace(aligned=merged.aligned)
    is_checked = (merged.aligned or differed) and not merged.conflicts
    fault = fault_of_merge(sources, migrator.read(merged.data)) if is_checked else None
    return merger.conflict(versions, fault) if fault else merged


def _merge_taken_back(migrator: Migrator, sources: Sequence[Source], merger: TextMerger) -> Merged:
    """Raises `CannotCarry` if kregmod's changes cannot be told from the others."""
    number = max((1, 2), key=lambda side: _likeness_to_kregmods(migrator, sources[0], sources[side]))
    plain = list(sources)
    plain[number] = taken_back(migrator, sources[0], sources[number])
    loses_checks = has_own_checks(sources[number]) and not has_own_checks(plain[number])
    if loses_checks or plain[number].text.data == sources[number].text.data:
        raise CannotCarry("kregmod's changes cannot be told from the others")
    merged = merger.merge(versions_of(plain))
    # A policy does not say where in its chain a new type would stand, so any place that merges will do.
    for place in range(max((len(chain.terms) + 1 for chain in find_chains(plain[0])), default=0)):
        if not merged.conflicts:
            break
        other = [*plain[:number], migrator.read(with_chains_of(plain[0], plain[number], place)), *plain[number + 1 :]]
        if not (again := merger.merge(versions_of(other))).conflicts:
            plain, merged = other, again
    other_is_migrated = lacks(migrator.style(sources[0]), migrator.style(sources[3 - number]))
    if other_is_migrated and (merged.conflicts or fault_of_merge(plain, migrator.read(merged.data))):
        aligned = _merge_migrated(migrator, plain, merger)
        # The check also objects to an edit inside the other side's new #if, which git rightly takes.
        if not aligned.conflicts or merged.conflicts or fault_of_names(plain, migrator.read(merged.data)):
            merged = aligned
    if not merged.conflicts:
        merged = merged._replace(data=migrator.migrate_like(migrator.read(merged.data), sources[number]))
    return merged._replace(aligned=True)


def _likeness_to_kregmods(migrator: Migrator, base: Source, side: Source) -> tuple[bool, int]:
    """Whether it has no checks of a person's, and how many of the lines that kregmod would add to the base."""
    added = set(migrator.migrate_like(base, side).splitlines()).difference(base.text.data.splitlines())
    is_migrated = bool(added) or other_code_undone(migrator, side) is not side
    return is_migrated and not has_own_checks(side), len(added.intersection(side.text.data.splitlines()))


def _in_one_style(migrator: Migrator, sources: Sequence[Source], merger: TextMerger) -> Sequence[Source]:
    styles = [migrator.style(source) for source in sources]
    if any(lacks(one, other) for one, other in permutations(styles, 2)):
        target = target_style(*styles)
        if has_own_checks(sources[1]) or has_own_checks(sources[2]):
            target = without_checks(target)
        on_both_sides = styles[1].keys() & styles[2].keys()
        sources = [migrator.read(migrator.migrate_tables(source, target, on_both_sides)) for source in sources]
    elif not codemods_anywhere(styles[0]) or not merger.merge(versions_of(sources)).conflicts:
        return sources
    return list(map(migrator.read, with_one_layout(sources)))


def _read_versions(migrator: Migrator, versions: Versions) -> list[Source]:
    """None of them if kregmod can read none: then it has migrated none."""
    sources, problems = [], []
    for data in versions:
        try:
            sources.append(migrator.read(data))
        except Unreadable as problem:
            problems.append(problem)
    if sources and problems:
        raise problems[0]
    return sources
