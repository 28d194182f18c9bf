"""Merges the three versions of one file: aligns them, lets git merge, and checks the result."""

from contextlib import suppress
from itertools import permutations
from pathlib import Path

from kregmod.cpp.text import Unreadable, cause_of
from kregmod.engine.draft import Project
from kregmod.merge.checks import fault_of_merge, fault_of_names, lost_comment, new_style_in
from kregmod.merge.layout import merge_tables_apart, with_one_layout
from kregmod.merge.migrating import (
    CannotCarry,
    Edition,
    Editions,
    align,
    align_script,
    editions,
    refuse,
    shared_identities,
)
from kregmod.merge.styles import codemods_anywhere, target_style, without_checks
from kregmod.merge.take_back import change_taken_back, lacks_the_migration, taken_back, with_chains_of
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
        return _merge_source(editions(Project(tree), relative, *versions), merger)
    except CannotCarry as obstacle:
        return merger.conflict(versions, str(obstacle))
    except Exception as error:
        return merger.conflict(versions, f"the merge cannot be checked: {cause_of(error)}")


def tree_around(top: Path, path: str) -> tuple[Tree, str]:
    """The tree of a file that may not be on disk, and the file's path in it."""
    file = top.resolve() / path
    tree = open_tree([next(filter(Path.is_dir, file.parents))])
    return tree, file.relative_to(tree.root).as_posix()


def _merge_source(versions: Editions, merger: TextMerger) -> Merged:
    """Having run kregmod never makes a merge harder:

    1. Bring the three versions to the migrated style, merge as git does, and check the result.
    2. If that fails, take kregmod's changes back, merge as git does, and migrate what can be.
    3. If that conflicts too, show the smaller conflict.

    A backport goes the other way, since its branch lacks what migrated code needs.
    """
    # If kregmod can read no version, it has migrated none.
    if not versions[0].migrator.codemods or not any(map(_is_readable, versions)):
        return merger.merge(versions)
    versions, obstacle, _ = align(versions, "give_way")
    refuse(obstacle)
    base, ours, theirs = versions
    for old, new in ((ours, theirs), (theirs, ours)):
        if lacks_the_migration(base, old):
            return _merge_into_old_style(versions, old, new, merger)
    migrated = _merge_migrated(versions, merger)
    try:
        plain = _merge_taken_back(versions, merger) if migrated.conflicts else migrated
    except (CannotCarry, Unreadable):
        return migrated
    if plain.conflicts and (ours.has_policies or theirs.has_policies):
        return plain  # the call of a policy would not show its types
    return min(migrated, plain, key=merger.conflicted_lines)


def _is_readable(version: Edition) -> bool:
    with suppress(Unreadable):
        return bool(version.source)
    return False


def _merge_into_old_style(versions: Editions, old: Edition, new: Edition, merger: TextMerger) -> Merged:
    """git's own merge serves if it passes the check. Otherwise the base and the other side are taken back."""
    base = versions[0]
    undone = [base, old, new] if old.has_policies else [base.without_policies, old, new.without_policies]
    refuse(align(undone).obstacle)
    merged = merger.merge(versions)
    result = old.with_text(merged.data)
    if undone == [base, old, new] and not (
        merged.conflicts or new_style_in(result, old) or fault_of_merge(versions, result)
    ):
        return merged
    old_base, old_new = change_taken_back(old, base, new)
    plain = [old_base, old, old_new] if old == versions[1] else [old_base, old_new, old]
    merged = merger.merge(plain)._replace(aligned=True)
    if not merged.conflicts:
        result = old.with_text(merged.data)
        refuse(new_style_in(result, old) or fault_of_names(plain, result) or lost_comment(base, old, result))
    return merged


def _merge_migrated(given: Editions, merger: TextMerger) -> Merged:
    base, ours, theirs = versions = given
    try:
        if (ours.has_own_checks or theirs.has_own_checks) and not base.has_generated_checks:  # a person's checks win
            versions = [item if item.has_own_checks else item.without_generated_checks() for item in given]
        migrated = _in_one_style(versions, merger)
    except CannotCarry as error:
        return merger.conflict(given, str(error))
    aligned, obstacle, differed = align(migrated)
    merged = merger.merge(aligned)._replace(aligned=aligned != given)
    if merged.conflicts and migrated is not versions:
        merged = merge_tables_apart(aligned, merger)._replace(aligned=True)
    if obstacle:
        return merger.conflict(aligned, obstacle)._replace(aligned=merged.aligned)
    is_checked = (merged.aligned or differed) and not merged.conflicts
    fault = is_checked and fault_of_merge(versions, base.with_text(merged.data))
    return merger.conflict(given, fault) if fault else merged


def _merge_taken_back(versions: Editions, merger: TextMerger) -> Merged:
    """Raises `CannotCarry` if kregmod's changes cannot be told from the others."""
    base = versions[0]
    number = max((1, 2), key=lambda side: _likeness_to_kregmods(base, versions[side]))
    migrated = versions[number]
    old = taken_back(base, migrated)
    if old == migrated or (migrated.has_own_checks and not old.has_own_checks):
        raise CannotCarry("kregmod's changes cannot be told from the others")
    # A policy does not say where in its chain a new type would stand, so any place that merges will do.
    places = range(max((len(chain.terms) + 1 for chain in base.chains), default=0))
    plain = versions.copy()
    for attempt in (old, *(with_chains_of(base, old, place) for place in places), old):
        plain[number] = attempt
        merged = merger.merge(plain)
        if not merged.conflicts:
            break
    result = base.with_text(merged.data)
    if base.lags(versions[3 - number]) and (merged.conflicts or fault_of_merge(plain, result)):
        aligned = _merge_migrated(plain, merger)
        # The check also objects to an edit inside the other side's new #if, which git rightly takes.
        if not aligned.conflicts or merged.conflicts or fault_of_names(plain, result):
            merged = aligned
    data = merged.data if merged.conflicts else base.with_text(merged.data).migrated_like(migrated)
    return merged._replace(data=data, aligned=True)


def _likeness_to_kregmods(base: Edition, side: Edition) -> tuple[bool, int]:
    """Whether it has no checks of a person's, and how many of the lines that kregmod would add to the base."""
    added = set(base.migrated_like(side).splitlines()).difference(base.splitlines())
    is_migrated = bool(added) or side.has_policies
    return is_migrated and not side.has_own_checks, len(added.intersection(side.splitlines()))


def _in_one_style(versions: Editions, merger: TextMerger) -> Editions:
    base, ours, theirs = versions
    if any(one.lags(other) for one, other in permutations(versions, 2)):
        target = target_style(base.style, ours.style, theirs.style)
        if ours.has_own_checks or theirs.has_own_checks:
            target = without_checks(target)
        versions = [version.migrated_to(target, shared_identities([ours, theirs])) for version in versions]
    elif not codemods_anywhere(base.style) or not merger.merge(versions).conflicts:
        return versions
    return with_one_layout(versions)
