"""Carries a change that was made to a migrated file over to a version that lacks the migration.

That is a backport, a revert of the migration, or the taking back of kregmod's changes. Migrating the old version would
leave it without the header and the scripts that a migrated file needs. So the other two versions are undone.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.text import Span
from kregmod.engine.codemod import Codemod, migration_codemods
from kregmod.engine.draft import Draft, EditBuffer, Project
from kregmod.engine.edits import Edit, splice
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.rows import declaration_text, declare
from kregmod.engine.undo import Inverse, inverses, undo_file
from kregmod.kernels.chains import Chain, canonical_type, find_chains
from kregmod.kernels.model import Declaration, Entry, Kernel, Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.merge.checks import fault_of_merge, new_style_in, prose_of, wording_of
from kregmod.merge.migrating import CannotCarry, Migrator, is_about_tables
from kregmod.merge.styles import (
    VALIDATION,
    Identity,
    Style,
    codemods_anywhere,
    has_generated_checks,
    has_own_checks,
    identities,
    kernel_keys,
    lacks,
    style_of,
    wrapped_like,
)
from kregmod.merge.text_merge import Merged, TextMerger, Versions
from kregmod.workspace.merging import texts_beside
from kregmod.workspace.tree import HEADERS, SOURCES

Merge = Callable[..., Merged]  # takes the base, the old and the new version, and options of `git merge-file`
_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*(//.*)\n")


def lacks_the_migration(migrator: Migrator, base: Source, side: Source) -> bool:
    """Whether a table of the base is migrated further, or the side has a chain where the base calls a policy."""
    if lacks(migrator.style(side), migrator.style(base)):
        return True
    if not side.mentions(side.config.type_lookup_name):
        return False
    undone = other_code_undone(migrator, base)
    return undone is not base and has_chains_of(side, undone, base) and other_code_undone(migrator, side) is side


def without_generated_checks(migrator: Migrator, source: Source) -> Source:
    """Also without their include. It does not matter then which validators the work tree has."""
    if not has_generated_checks(source) or has_own_checks(source):
        return source
    steps = inverses([codemod for codemod in migrator.codemods if codemod.name == VALIDATION])
    return migrator.read(
        _text_after(undo_file(migrator.project, steps, migrator.path, source.text.data), source.text.data)
    )


def taken_back(migrator: Migrator, old: Source, side: Source, merger: TextMerger) -> Source:
    """The old text, with all that the side did to it but migrate it. Raises `CannotCarry`."""
    side = side if has_generated_checks(old) else without_generated_checks(migrator, side)
    migrated = migrator.read(migrator.migrate_like(old, side))
    migrated = migrator.read(wrapped_like(side, migrated, migrated))
    merged = merge_into_old_style(migrator, (migrated, old, side), merger, old_is_ours=True)
    if merged.conflicts or merged.data == side.text.data:
        raise CannotCarry("kregmod's changes cannot be told from the others")
    return migrator.read(merged.data)


def merge_into_old_style(
    migrator: Migrator, sources: Sequence[Source], merger: TextMerger, *, old_is_ours: bool
) -> Merged:
    """`sources` are base, ours and theirs. git's own merge serves if it passes the check."""
    base, ours, theirs = sources
    old, new = (ours, theirs) if old_is_ours else (theirs, ours)

    def with_old_first(texts: Versions, *options: str) -> Merged:
        return merger.merge(texts if old_is_ours else Versions(texts.base, texts.theirs, texts.ours), *options)

    if other_code_undone(migrator, old) is old:
        base, new = (migrator.read(with_chains_of(old, other_code_undone(migrator, item))) for item in (base, new))
    obstacles = migrator.align_other_code((base, old, new)).obstacles
    if obstacles:
        raise CannotCarry(obstacles[0])
    plain = with_old_first(Versions(base.text.data, old.text.data, new.text.data))
    if not plain.conflicts and not _fault_of(migrator, plain, base, old, new):
        return plain._replace(aligned=base is not sources[0])
    carried = _carry_over(migrator, base, old, new, with_old_first)
    fault = None if carried.conflicts else _fault_of(migrator, carried, base, old, new)
    if fault:
        raise CannotCarry(fault)
    return carried


def other_code_undone(migrator: Migrator, source: Source) -> Source:
    """A policy may be in a header that only the commits have. Their versions of it must then agree."""
    project, path, data = migrator.project, migrator.path, source.text.data
    results = {undo_other_code(project, path, data)} - {data}
    for header, text in texts_beside(project.tree, path, data, HEADERS) if path.endswith(SOURCES) else ():
        results |= {undo_other_code(project.with_texts({header: text}), path, data)} - {data}
    return migrator.read(results.pop()) if len(results) == 1 else source


def _fault_of(migrator: Migrator, merged: Merged, base: Source, old: Source, new: Source) -> str | None:
    result = migrator.read(merged.data)
    return new_style_in(result, old, migrator.codemods) or fault_of_merge((base, old, new), result)


def _carry_over(migrator: Migrator, base: Source, old: Source, new: Source, merge: Merge) -> Merged:
    """`undo` cannot know where the old version has its declarations, nor how it wraps entries."""
    undone = []
    for source in (base, new):
        local = migrator.read(undo_tables(migrator.project, migrator.path, source, old))
        undone.append(migrator.read(without_declarations(local, source, base)))
    old_base, old_new = (migrator.read(wrapped_like(old, undone[0], source)) for source in undone)
    merged = merge_apart(old_base, old, old_new, merge)
    if merged is None:
        raise CannotCarry("the change touches other lines than entries, which differ on this branch")
    # Whichever way a conflict is resolved, its kernels are declared.
    data = with_declarations(migrator, migrator.read(merged.union), base, old, new)
    return Merged(merged.with_conflicts(data), merged.conflicts, aligned=True)


class Undone(NamedTuple):
    texts: dict[str, bytes]
    deleted: list[str]  # generated files that went with what they tested


def _codemods(*, about_tables: bool) -> list[Codemod]:
    codemods = []
    for codemod in migration_codemods():
        if is_about_tables(codemod) == about_tables:
            codemods.append(codemod)
    return codemods


def other_inverses() -> list[Inverse]:
    """Those of the codemods for other code than tables, such as type-policy."""
    return inverses(_codemods(about_tables=False))


def undo_tables(project: Project, path: str, source: Source, old: Source) -> bytes:
    """Each table loses what its counterpart in `old` lacks, and a new one what all of the old ones lack."""
    codemods = _codemods(about_tables=True)
    style = style_of(old, codemods)
    steps = []
    for step in inverses(codemods):
        steps.append(Inverse(step.codemod, partial(_undo_what_is_lacking, step.codemod, old, style)))
    return _text_after(undo_file(project, steps, path, source.text.data), source.text.data)


def _undo_what_is_lacking(codemod: Codemod, old: Source, style: Style, draft: Draft) -> None:
    is_anywhere = codemod.name in codemods_anywhere(style)
    counterparts = identities(old)
    offered = []
    for key, table in identities(draft.source).items():
        is_kept = codemod.name in style[key].codemods if key in style else is_anywhere
        if not is_kept:
            offered.append(table)
        if key in counterparts:
            draft.outcomes[table].preferred_name = counterparts[key].name
    draft.offered = offered
    codemod.undo(draft)


def undo_other_code(project: Project, path: str, data: bytes) -> bytes:
    """A header keeps its policies: their users are in files that this merge does not see."""
    undone = _text_after(undo_file(project, other_inverses(), path, data), data)
    if path.endswith(HEADERS):
        return undone
    return _text_after(undo_file(project, _clearing_steps(), path, undone), undone)


def undo_together(project: Project, texts: Mapping[str, bytes], absent: Collection[str]) -> Undone:
    """For some headers with policies, and all the files that use those, in one version.

    The `absent` ones are not on the old branch, so they need not be undone in full, and keep no policy there.
    """
    as_given = project.with_texts(texts)
    undone = {}
    for path, data in texts.items():
        undone[path] = _text_after(undo_file(as_given, other_inverses(), path, data), data, strict=path not in absent)
    without_users = project.with_texts({**undone, **dict.fromkeys(absent)})
    cleared = dict(undone)
    deleted: list[str] = []
    for path, data in undone.items():
        if path in absent:
            continue
        plan = undo_file(without_users, _clearing_steps(), path, data)
        cleared[path] = _text_after(plan, data, strict=True)
        for change in plan.changes:
            if change.deletes:
                deleted.append(change.path)
    return Undone(cleared, deleted)


def _clearing_steps() -> Sequence[Inverse]:
    return [Inverse(step.codemod, step.codemod.clear_up) for step in other_inverses()]


def _text_after(plan: FilePlan, data: bytes, *, strict: bool = False) -> bytes:
    """`strict` allows nothing to be left behind. Otherwise the check of the merge judges what is."""
    for finding in plan.findings:
        if finding.severity == "error" or (strict and finding.code != "no-inverse"):
            raise CannotCarry(f"{finding.path}: {finding.cause}")
    return plan.own_change.after if plan.own_change else data


class MergedApart(NamedTuple):
    union: bytes  # the file, with both sides of each conflict among entries
    marked: list[tuple[bytes, bytes]]  # the entries of each such table, and the same with conflict markers
    conflicts: int

    def with_conflicts(self, data: bytes) -> bytes:
        """For `union`, or a text that differs from it outside the tables."""
        for union, marked in self.marked:
            data = data.replace(union, marked, 1)
        return data


def merge_apart(base: Source, old: Source, new: Source, merge: Merge) -> MergedApart | None:
    """Entries may conflict. None if the rest does."""
    in_base = identities(base)
    in_old, in_new = _counterparts(in_base, old), _counterparts(in_base, new)
    stand_ins: dict[Table, bytes] = {}
    rows: dict[bytes, Versions] = {}
    for key, table in in_base.items():
        if key not in in_old:
            continue
        target = in_old[key]
        changed = _rows(new, in_new[key], old, target) if key in in_new else b""
        base_rows = _rows(base, table, old, target)
        old_rows = _rows(old, target, old, target)
        texts = _without_moved_comments(Versions(base_rows, old_rows, changed))
        if key in in_new:
            mark = b"{/* kregmod: table %d */}" % len(rows)
            rows[mark] = texts
            stand_ins.update({table: mark, target: mark, in_new[key]: mark})
        else:
            stand_ins[table] = texts.base.removesuffix(base.text.newline)
    frame = merge(Versions(_frame(base, stand_ins), _frame(old, stand_ins), _frame(new, stand_ins)))
    if frame.conflicts:
        return None
    for mark in rows:
        if frame.data.count(mark) != 1:
            return None
    return _filled(frame.data, rows, merge, old.text.newline)


def _counterparts(in_base: Mapping[Identity, Table], side: Source) -> dict[Identity, Table]:
    """By the base's identities. If one table is gone and one with some of its kernels is new, that is a renaming."""
    tables = identities(side)
    gone, fresh = in_base.keys() - tables.keys(), tables.keys() - in_base.keys()
    if len(gone) == len(fresh) == 1:
        key, table = gone.pop(), tables[fresh.pop()]
        if kernel_keys(in_base[key].entries) & kernel_keys(table.entries):
            tables[key] = table
    return tables


def _frame(source: Source, stand_ins: Mapping[Table, bytes]) -> bytes:
    edits = []
    for table in source.tables:
        if table in stand_ins:
            edits.append(Edit(*table.initializer, stand_ins[table]))
    return splice(source.text.data, edits)


def _rows(source: Source, table: Table, old: Source, target: Table) -> bytes:
    """The entries, indented as the old version's."""
    text = source.text
    rows = text.data[table.initializer.start : table.initializer.end]
    indent, wanted = text.indent(table.start), old.text.indent(target.start)
    if indent != wanted:
        rows = re.sub(rb"\n%b(?![\r\n#])" % indent, b"\n" + wanted, rows)
    return rows + text.newline


def _without_moved_comments(rows: Versions) -> Versions:
    """The old version has them at its declarations."""
    base, old, new = rows
    moved = set(_COMMENT_LINE.findall(base)) - set(_COMMENT_LINE.findall(old))

    def unless_moved(line: re.Match[bytes]) -> bytes:
        return b"" if line[1] in moved else line[0]

    return Versions(_COMMENT_LINE.sub(unless_moved, base), old, _COMMENT_LINE.sub(unless_moved, new))


def _filled(frame: bytes, rows: Mapping[bytes, Versions], merge: Merge, newline: bytes) -> MergedApart:
    marked = []
    conflicts = 0
    for mark, texts in rows.items():
        merged = merge(texts)
        union = (merge(texts, "--union") if merged.conflicts else merged).data.removesuffix(newline)
        frame = frame.replace(mark, union)
        if merged.conflicts:
            marked.append((union, _on_own_lines(merged.data.removesuffix(newline), newline)))
            conflicts += merged.conflicts
    return MergedApart(frame, marked, conflicts)


def _on_own_lines(rows: bytes, newline: bytes) -> bytes:
    """A conflict marker needs a line of its own."""
    if not rows.startswith(b"{"):
        rows = newline + rows
    if not rows.endswith(b"}"):
        rows += newline
    return rows


def without_declarations(undone: Source, given: Source, base: Source) -> bytes:
    """Also without the comments that the base has at its own, and the commented-out ones that `undo` added."""
    buffer = EditBuffer(undone)
    known = set()
    for declaration in base.declarations:
        for start, end in _comments_above(base, declaration):
            known.add(base.text.data[start:end])
    for declaration in undone.declarations:
        buffer.delete(declaration.start, declaration.end)
        for start, end in _comments_above(undone, declaration):
            if undone.text.data[start:end] in known:
                buffer.delete(start, end)
    commented = {declaration.kernel for declaration in commented_declarations(given)}
    for declaration in commented_declarations(undone):
        if declaration.kernel not in commented:
            buffer.delete(declaration.start, declaration.end)
    return buffer.result()


def with_declarations(migrator: Migrator, result: Source, base: Source, old: Source, new: Source) -> bytes:
    """Declares what the change from `base` to `new` needs, and drops the declarations and comments that it removed."""
    draft = Draft(migrator.project, migrator.path, result)
    settled: set[tuple[Kernel | None, Guards]] = set()
    for table in old.tables:
        for entry in table.entries:
            settled.add((entry.kernel, entry.guards))
    known = _declared(result) | _declared(base)
    for table in result.tables:
        wanted = _undeclared(draft, table, settled)
        declare(draft, table, wanted)
        known |= kernel_keys(wanted)
    for declaration in new.declarations:
        if declaration.kernel.key not in known:
            _add(draft, declaration)
    for span in _removals(result, base, old, new):
        draft.delete(*span)
    return draft.result()


def _comments_above(source: Source, declaration: Declaration) -> list[Span]:
    text = source.text
    above = []
    for comment in text.comments_in(text.previous_code(declaration.start), declaration.start):
        if text.starts_line(comment.start):
            above.append(comment)
    return above


def _undeclared(draft: Draft, table: Table, settled: set[tuple[Kernel | None, Guards]]) -> set[Entry]:
    """The new entries that have no declaration of their own. Adds them to `settled`."""
    levels = draft.lookup.levels_of(table)
    declared = _declared(draft.source)
    wanted = set()
    for entry in table.entries:
        if entry.kernel is None or entry.keyword or (entry.kernel, entry.guards) in settled:
            continue
        _, is_found = draft.lookup.find(entry.kernel.key, levels, entry.start, entry.guards)
        if not (is_found and entry.kernel.key in declared):
            wanted.add(entry)
            settled.add((entry.kernel, entry.guards))
    return wanted


def _add(draft: Draft, declaration: Declaration) -> None:
    """One that the change itself added goes after the first of its namespace, above all code that may need it."""
    text = draft.text
    for other in draft.source.declarations:
        if other.namespace == declaration.namespace and covers(other.guards, declaration.guards):
            line = declaration_text(declaration.keyword, str(declaration.kernel).encode()).on_one_line()
            draft.insert_lines(text.next_line(text.trail_end(other.end)), [line])
            return
    raise CannotCarry(f"the declaration of {declaration.kernel} has no place on this branch")


def _removals(result: Source, base: Source, old: Source, new: Source) -> Iterator[Span]:
    text = result.text
    needed = _registered(result) | _declared(new)
    for reference in result.references:
        if reference.kernel:
            needed.add(reference.kernel.key)
    gone = (_registered(old) | _declared(base)) - needed
    unsaid = prose_of(base) - prose_of(new)
    for declaration in result.declarations:
        if declaration.kernel.key in gone:
            yield Span(declaration.start, declaration.end)
        beside = text.comments_in(declaration.end, text.trail_end(declaration.end))
        for comment in (*_comments_above(result, declaration), *beside):
            if wording_of(text.data[comment.start : comment.end]) in unsaid:
                yield comment


def _registered(source: Source) -> set[bytes]:
    keys = set()
    for table in source.tables:
        keys |= kernel_keys(table.entries)
    return keys


def _declared(source: Source) -> set[bytes]:
    return {declaration.kernel.key for declaration in source.declarations}


def _subject(chain: Chain) -> tuple[object, ...]:
    return chain.function and chain.function.full_name, chain.operand, chain.negated


def has_chains_of(side: Source, undone: Source, base: Source) -> bool:
    """Whether the side has a chain that the base has only once it is undone."""
    restored = set(map(_subject, find_chains(undone))).difference(map(_subject, find_chains(base)))
    return not restored.isdisjoint(map(_subject, find_chains(side)))


def with_chains_of(old: Source, source: Source) -> bytes:
    """With the old version's text for each whole chain that tests the same types."""
    shared = set(map(_subject, find_chains(old))) & set(map(_subject, find_chains(source)))
    texts = {meaning: old.text.data[start:end] for meaning, (start, end) in _whole_chains(old, shared)}
    edits = [Edit(*extent, texts[meaning]) for meaning, extent in _whole_chains(source, shared) if meaning in texts]
    return splice(source.text.data, edits)


def _whole_chains(source: Source, shared: set[tuple[object, ...]]) -> Iterator[tuple[object, Span]]:
    """Each after what it means. A function that only one version has may have been renamed."""
    for chain in find_chains(source):
        if chain.understood and chain.is_unbroken and not source.text.directives_in(*chain.extent):
            names = frozenset(
                canonical_type(name, source.config.extra_element_types) or name for name in chain.literals
            )
            yield (_subject(chain) if _subject(chain) in shared else _subject(chain)[1:], names), chain.extent
