"""Takes kregmod's changes to a file back: gives an old text all that a migrated version has beside the migration.

`undo` restores the meaning, but cannot know where the old text has its declarations and comments, nor how it wraps its
entries. So the old text is migrated and undone too. What differs between the two undone texts are the real edits, and
what differs between the old text and its own undone one is its layout. The result has both.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.text import Span
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft, EditBuffer, Project
from kregmod.engine.edits import Edit, line_edits, splice
from kregmod.engine.rows import declaration_text, declare
from kregmod.engine.undo import Inverse, inverses, undo_file
from kregmod.kernels.chains import Chain, canonical_type, find_chains
from kregmod.kernels.model import Declaration, Entry, Kernel, Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations, commented_entries
from kregmod.merge.checks import fault_of_merge, prose_of, wording_of
from kregmod.merge.migrating import CannotCarry, Migrator, is_about_tables, other_codemods
from kregmod.merge.state import headers_in_play
from kregmod.merge.styles import (
    VALIDATION,
    Style,
    codemods_of,
    has_generated_checks,
    identities,
    kernel_keys,
    lacks,
    wrapped_like,
)
from kregmod.workspace.tree import HEADERS, SOURCES

_MARK = re.compile(rb"\0(\d+)\n")


def taken_back(migrator: Migrator, old: Source, side: Source) -> Source:
    """The old text, with all that the side did to it but migrate it. Raises `CannotCarry`."""
    migrated, side = _comparable(migrator, old, side)
    return _checked((migrated, old, side), _carried(migrator, migrated, old, side))


def change_taken_back(migrator: Migrator, old: Source, base: Source, new: Source) -> tuple[Source, Source]:
    """`base` and `new` in the style of `old`, so that they differ as they did. Raises `CannotCarry`.

    The first needs no check: whatever it has kept of `old`, the second keeps too.
    """
    migrated, base = _comparable(migrator, old, base)
    old_base = _carried(migrator, migrated, old, base)
    base = migrator.read(with_chains_of(old_base, base))
    new = _without_policies_and_checks(migrator, old_base, new)
    return old_base, _checked((base, old_base, new), _carried(migrator, base, old_base, new))


def _comparable(migrator: Migrator, old: Source, side: Source) -> tuple[Source, Source]:
    """The old text and the side, with their tables migrated alike, and with the same traces of undone policies."""
    plain = _without_policies_and_checks(migrator, old, side)
    migrated = migrator.read(migrator.migrate_like(old, plain))
    if len(find_chains(plain)) > len(find_chains(side)):
        texts = {migrator.path: migrated.text.data} | migrator.migrate_fully(migrated.text.data, other_codemods())
        undone = _undo_other_code(migrator.project.with_texts(texts), migrator.path, texts[migrator.path])
        migrated = migrator.read(with_chains_of(old, migrator.read(undone)))
    return migrator.read(wrapped_like(plain, migrated, migrated)), plain


def _without_policies_and_checks(migrator: Migrator, old: Source, side: Source) -> Source:
    """Unless the old text has some."""
    if (undone := other_code_undone(migrator, side)) is not side and other_code_undone(migrator, old) is old:
        side = migrator.read(with_chains_of(old, undone))
    return side if has_generated_checks(old) else without_generated_checks(migrator, side)


def _carried(migrator: Migrator, base: Source, old: Source, new: Source) -> Source:
    """`old` with the change from `base`, which is its migration, to `new`."""
    if base.text.data == new.text.data:
        return old
    before, after = (_tables_undone(migrator, source, base, old) for source in (base, new))
    replayed = _replayed(old, wrapped_like(old, before, before), wrapped_like(old, before, after))
    return migrator.read(_with_declarations(migrator, migrator.read(replayed), base, old, new))


def _checked(versions: Sequence[Source], result: Source) -> Source:
    if fault := fault_of_merge(versions, result):
        raise CannotCarry(fault)
    return result


def _replayed(old: Source, before: bytes, after: bytes) -> bytes:
    """`before` with the edits that make `after` of it, and with those that make `old` of it as far as they fit."""
    # Each run of declarations is one line that matches no other, or its `#endif` could be taken for that of a function.
    buffer = EditBuffer(old)
    for declaration in old.declarations:
        buffer.delete(declaration.start, declaration.end)
    runs = [edit for edit in buffer.edits() if all(old.text.line_start(at) == at for at in (edit.start, edit.end))]
    marks = [Edit(run.start, run.end, b"\0%d\n" % number) for number, run in enumerate(runs)]
    real = line_edits(before, after)
    layout = []
    for edit in line_edits(before, splice(old.text.data, marks)):
        clash = next((other for other in real if other.start < edit.end and edit.start < other.end), None)
        if clash is None:
            layout.append(edit)
        elif _MARK.search(edit.text) and not before[edit.start : edit.end].strip():
            layout.append(Edit(clash.start, clash.start, edit.text))
    marked = splice(before, sorted([*layout, *real], key=lambda edit: (edit.start, edit.end)))
    return _MARK.sub(lambda mark: old.text.data[runs[int(mark[1])].start : runs[int(mark[1])].end], marked)


def without_generated_checks(migrator: Migrator, source: Source) -> Source:
    """Also without their include, and a person's checks beside them."""
    if not has_generated_checks(source):
        return source
    steps = inverses([codemod for codemod in migrator.codemods if codemod.name == VALIDATION])
    return migrator.read(_undone(migrator.project, steps, migrator.path, source.text.data))


def other_code_undone(migrator: Migrator, source: Source) -> Source:
    """A policy may be in a header that only the commits have. Their versions of it must then agree."""
    project, path, data = migrator.project, migrator.path, source.text.data
    results = {_undo_other_code(project, path, data)}
    for header, text in headers_in_play(project.tree, path, data) if path.endswith(SOURCES) else ():
        results.add(_undo_other_code(project.with_texts({header: text}), path, data))
    results.discard(data)
    return migrator.read(results.pop()) if len(results) == 1 else source


def _undo_other_code(project: Project, path: str, data: bytes) -> bytes:
    """A header keeps its policies: their users are in files that this merge does not see."""
    steps = inverses(other_codemods())
    data = _undone(project, steps, path, data)
    clearing = [Inverse(step.codemod, step.codemod.clear_up) for step in steps]
    return data if path.endswith(HEADERS) else _undone(project, clearing, path, data)


def _tables_undone(migrator: Migrator, source: Source, base: Source, old: Source) -> Source:
    """Each table loses what its counterpart in `old` lacks. No declaration is left."""
    codemods = list(filter(is_about_tables, migrator.codemods))
    steps = [Inverse(item, partial(_undo_what_is_lacking, item, old, migrator.style(old))) for item in codemods[::-1]]
    undone = migrator.read(_undone(migrator.project, steps, migrator.path, source.text.data))
    return migrator.read(_without_declarations(undone, source, base))


def _undo_what_is_lacking(codemod: Codemod, old: Source, style: Style, draft: Draft) -> None:
    """A new table loses what all of the old ones lack."""
    tables = identities(draft.source)
    draft.offered = [table for key, table in tables.items() if codemod.name not in codemods_of(style, key)]
    for key, counterpart in identities(old).items():
        if key in tables:
            draft.outcomes[tables[key]].preferred_name = counterpart.name
    codemod.undo(draft)


def _undone(project: Project, steps: Sequence[Inverse], path: str, data: bytes) -> bytes:
    """The check of the result judges what is left behind."""
    plan = undo_file(project, steps, path, data)
    for finding in plan.findings:
        if finding.severity == "error":
            raise CannotCarry(f"{finding.path}: {finding.cause}")
    return plan.own_change.after if plan.own_change else data


def _without_declarations(undone: Source, given: Source, base: Source) -> bytes:
    """Also without the comments that the base has at its own, and the commented-out ones that `undo` added."""
    buffer = EditBuffer(undone)
    known = {base.text.data[start:end] for item in base.declarations for start, end in _comments_above(base, item)}
    for declaration in undone.declarations:
        # With the blank line that `undo` put below it, which would part an #if from its function.
        below = undone.text.next_line(declaration.end)
        has_gap = undone.text.ends_line(declaration.end) and undone.text.ends_line(below)
        buffer.delete(declaration.start, below if has_gap else declaration.end)
        for start, end in _comments_above(undone, declaration):
            if undone.text.data[start:end] in known:
                buffer.delete(start, end)
    commented = {declaration.kernel for declaration in commented_declarations(given)}
    for declaration in commented_declarations(undone):
        if declaration.kernel not in commented:
            buffer.delete(declaration.start, declaration.end)
    return buffer.result()


def _with_declarations(migrator: Migrator, result: Source, base: Source, old: Source, new: Source) -> bytes:
    """Declares what the change from `base` to `new` needs, and drops the declarations and comments that it removed."""
    draft = Draft(migrator.project, migrator.path, result)
    settled = {(entry.kernel, entry.guards) for table in old.tables for entry in table.entries}
    known = _declared(result) | _declared(base)
    for table in result.tables:
        wanted = _undeclared(draft, table, settled)
        declare(draft, table, wanted)
        known |= kernel_keys(wanted)
    for declaration in new.declarations:
        if declaration.kernel.key not in known:
            _add(draft, declaration)
    _remove_declarations(draft, base, old, new)
    return draft.result()


def _comments_above(source: Source, declaration: Declaration) -> list[Span]:
    text = source.text
    comments = text.comments_in(text.previous_code(declaration.start), declaration.start)
    return [comment for comment in comments if text.starts_line(comment.start)]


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


def _remove_declarations(draft: Draft, base: Source, old: Source, new: Source) -> None:
    result, text = draft.source, draft.text
    disabled = kernel_keys(entry for table in result.tables for entry in commented_entries(result, table))
    named = {reference.kernel.key for reference in result.references if reference.kernel}
    needed = _registered(result) | _declared(new) | named
    gone = (_registered(old) | _declared(base)) - needed
    unsaid = prose_of(base) - prose_of(new)
    for declaration in result.declarations:
        is_one_line = text.next_code(declaration.end) > text.line_end(declaration.start) >= declaration.end
        if declaration.kernel.key in gone & disabled and is_one_line:
            draft.insert(declaration.start, b"// ")
        elif declaration.kernel.key in gone:
            draft.delete(declaration.start, declaration.end)
        beside = text.comments_in(declaration.end, text.trail_end(declaration.end))
        for comment in (*_comments_above(result, declaration), *beside):
            if wording_of(text.data[comment.start : comment.end]) in unsaid:
                draft.delete(*comment)


def _registered(source: Source) -> set[bytes]:
    return kernel_keys(entry for table in source.tables for entry in table.entries)


def _declared(source: Source) -> set[bytes]:
    return {declaration.kernel.key for declaration in source.declarations}


def lacks_the_migration(migrator: Migrator, base: Source, side: Source) -> bool:
    """Whether a table of the base is migrated further, or the side has a chain where the base calls a policy."""
    if lacks(migrator.style(side), migrator.style(base)):
        return True
    if not side.mentions(side.config.type_lookup_name):
        return False
    restored = _subjects(other_code_undone(migrator, base)) - _subjects(base)
    return not restored.isdisjoint(_subjects(side)) and other_code_undone(migrator, side) is side


def _subjects(source: Source) -> set[tuple[object, ...]]:
    return set(map(_subject, find_chains(source)))


def _subject(chain: Chain) -> tuple[object, ...]:
    return chain.function and chain.function.full_name, chain.operand, chain.negated


def with_chains_of(old: Source, source: Source, new_at: int | None = None) -> bytes:
    """A whole chain gets the old version's text if it tests the same types, and else the old order of its types.

    With `new_at`, that many of those come before the types that the old one lacks.
    """
    shared = _subjects(old) & _subjects(source)
    models = list(_whole_chains(old, shared))
    texts = {(subject, frozenset(terms)): old.text.data[start:end] for subject, terms, (start, end) in models}
    orders = {subject: list(terms) for subject, terms, _ in models}
    edits = []
    for subject, terms, extent in _whole_chains(source, shared):
        if text := texts.get((subject, frozenset(terms))):
            edits.append(Edit(*extent, text))
        elif not source.text.comments_in(*extent):
            spans = [terms[name] for name in orders.get(subject, ()) if name in terms]
            if new_at is not None:
                spans[new_at:new_at] = [span for span in terms.values() if span not in spans]
            for place, (start, end) in zip(sorted(spans), spans, strict=True):
                edits.append(Edit(*place, source.text.data[start:end]))
    return splice(source.text.data, edits)


def _whole_chains(source: Source, shared: set[tuple[object, ...]]) -> Iterator[tuple[object, dict[str, Span], Span]]:
    """Each one's subject, terms by type, and extent. A function that only one version has may have been renamed."""
    extra = source.config.extra_element_types
    for chain in find_chains(source):
        if chain.understood and chain.is_pure and chain.is_unbroken and not source.text.directives_in(*chain.extent):
            terms = {canonical_type(name, extra) or name: term.span for term in chain.terms if (name := term.literal)}
            yield _subject(chain) if _subject(chain) in shared else _subject(chain)[1:], terms, chain.extent
