"""Carries a change that was made to a migrated file over to a version that lacks the migration.

This is a backport to an old branch, or a revert of the migration. Migrating that version would undo its own state,
and leave it without the header and the scripts that a migrated file needs. So the other two versions are undone.
"""

from __future__ import annotations

from collections.abc import Sequence

from kregmod.kernels.source import Source
from kregmod.merge.backport.chains import has_chains_of, with_chains_of
from kregmod.merge.backport.declaring import with_declarations, without_declarations
from kregmod.merge.backport.frames import Merge, merge_apart
from kregmod.merge.backport.undoing import undo_other_code, undo_tables
from kregmod.merge.checks import fault_of_merge, new_style_in
from kregmod.merge.migrating import CannotCarry, Migrator
from kregmod.merge.rows import wrapped_like
from kregmod.merge.text_merge import Merged, TextMerger, Versions


def has_undone_chains(migrator: Migrator, base: Source, side: Source) -> bool:
    """Whether the side has a chain where the base calls a policy that can be seen from here."""
    if not side.mentions(side.config.type_lookup_name):
        return False
    undone = _other_code_undone(migrator, base)
    return undone is not base and has_chains_of(side, undone, base) and _other_code_undone(migrator, side) is side


def merge_into_old_style(
    migrator: Migrator, sources: Sequence[Source], merger: TextMerger, *, old_is_ours: bool
) -> Merged:
    """`sources` are base, ours and theirs. git's own merge serves if it passes the check."""
    base, ours, theirs = sources
    old, new = (ours, theirs) if old_is_ours else (theirs, ours)

    def with_old_first(texts: Versions, *options: str) -> Merged:
        return merger.merge(texts if old_is_ours else Versions(texts.base, texts.theirs, texts.ours), *options)

    plain = with_old_first(Versions(base.text.data, old.text.data, new.text.data))
    is_clean = not plain.conflicts and not migrator.align_other_code(sources).obstacles
    if is_clean and not _fault_of(migrator, plain, base, old, new):
        return plain
    if _other_code_undone(migrator, old) is old:
        base, new = _other_code_undone(migrator, base), _other_code_undone(migrator, new)
    obstacles = migrator.align_other_code((base, old, new)).obstacles
    if obstacles:
        raise CannotCarry(obstacles[0])
    carried = _carry_over(migrator, base, old, new, with_old_first)
    fault = None if carried.conflicts else _fault_of(migrator, carried, base, old, new)
    if fault:
        raise CannotCarry(fault)
    return carried


def _other_code_undone(migrator: Migrator, source: Source) -> Source:
    data = undo_other_code(migrator.project, migrator.path, source.text.data)
    return source if data == source.text.data else migrator.read(data)


def _fault_of(migrator: Migrator, merged: Merged, base: Source, old: Source, new: Source) -> str | None:
    result = migrator.read(merged.data)
    return new_style_in(result, old, migrator.codemods) or fault_of_merge((base, old, new), result)


def _carry_over(migrator: Migrator, base: Source, old: Source, new: Source, merge: Merge) -> Merged:
    """`undo` cannot know where the old version has its declarations, nor how it wraps entries and orders chains."""
    undone = []
    for source in (base, new):
        local = migrator.read(undo_tables(migrator.project, migrator.path, source, old))
        undone.append(migrator.read(without_declarations(local, source, base)))
    wrapped = []
    for source in undone:
        wrapped.append(migrator.read(wrapped_like(old, undone[0], source)))
    base_text, new_text = with_chains_of(old, *wrapped)
    old_base, old_new = migrator.read(base_text), migrator.read(new_text)
    merged = merge_apart(old_base, old, old_new, merge)
    if merged is None:
        raise CannotCarry("the change touches other lines than entries, which differ on this branch")
    # Whichever way a conflict is resolved, its kernels are declared.
    data = with_declarations(migrator, migrator.read(merged.union), base, old, new)
    return Merged(merged.with_conflicts(data), merged.conflicts, aligned=True)
