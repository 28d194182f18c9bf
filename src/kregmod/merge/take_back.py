"""Takes kregmod's changes to a file back: gives an old text all that a migrated version has beside the migration.

`undo` restores the meaning, but cannot know where the old text has its declarations and comments, nor how it wraps its
entries. So the old text is migrated and undone too. What differs between the two undone texts are the real edits, and
what differs between the old text and its own undone one is its layout. The result has both.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter

from kregmod.cpp.conditions import covers
from kregmod.cpp.text import Span, Text
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft, EditBuffer
from kregmod.engine.edits import Edit, line_edits, splice
from kregmod.engine.rows import declaration_text, declare
from kregmod.engine.undo import Inverse
from kregmod.kernels.chains import Chain, canonical_type
from kregmod.kernels.model import Declaration, Entry, Reference
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations, commented_entries
from kregmod.merge.checks import fault_of_merge, prose_of, wording_of
from kregmod.merge.layout import wrapped_like
from kregmod.merge.migrating import CannotCarry, Edition, is_about_tables, other_codemods, refuse
from kregmod.merge.styles import codemods_of, identities

_MARK = re.compile(rb"\0(\d+)\n")


def taken_back(old: Edition, side: Edition) -> Edition:
    """The old text, with all that the side did to it but migrate it. Raises `CannotCarry`."""
    migrated, side = _comparable(old, side)
    result = _carried(migrated, old, side)
    refuse(fault_of_merge([migrated, old, side], result))
    return result


def change_taken_back(old: Edition, base: Edition, new: Edition) -> tuple[Edition, Edition]:
    """`base` and `new` in the style of `old`, so that they differ as they did. Raises `CannotCarry`.

    The first needs no check: whatever it has kept of `old`, the second keeps too.
    """
    migrated, base = _comparable(old, base)
    old_base = _carried(migrated, old, base)
    versions = [with_chains_of(old_base, base), old_base, _without_policies_and_checks(old_base, new)]
    old_new = _carried(*versions)
    refuse(fault_of_merge(versions, old_new))
    return old_base, old_new


def _comparable(old: Edition, side: Edition) -> tuple[Edition, Edition]:
    """The old text and the side, with their tables migrated alike, and with the same traces of undone policies."""
    plain = _without_policies_and_checks(old, side)
    migrated = old.migrated_like(plain)
    if len(plain.chains) > len(side.chains):
        texts = {old.path: bytes(migrated)} | migrated.applied(other_codemods())
        with_policies = old.with_text(texts[old.path])
        migrated = with_chains_of(old, with_policies.other_code_undone(old.project.with_texts(texts)))
    return wrapped_like(plain, migrated, migrated), plain


def _without_policies_and_checks(old: Edition, side: Edition) -> Edition:
    """Unless the old text has some."""
    if side.has_policies and not old.has_policies:
        side = with_chains_of(old, side.without_policies)
    return side if old.has_generated_checks else side.without_generated_checks()


def _carried(base: Edition, old: Edition, new: Edition) -> Edition:
    """`old` with the change from `base`, which is its migration, to `new`."""
    if base == new:
        return old
    before, after = (_without_declarations(_tables_undone(item, old), item, base) for item in (base, new))
    draft = _replayed(old, wrapped_like(old, before, before), wrapped_like(old, before, after)).draft()
    _add_declarations(draft, base.source, old.source, new.source)
    _remove_declarations(draft, base.source, old.source, new.source)
    return old.with_text(draft.result())


def _replayed(old: Edition, before: bytes, after: bytes) -> Edition:
    """`before` with the edits that make `after` of it, and with those that make `old` of it as far as they fit."""
    # Each run of declarations is one line that matches no other, or its `#endif` could be taken for that of a function.
    buffer = EditBuffer(old.source)
    for declaration in old.source.declarations:
        buffer.delete(declaration.start, declaration.end)
    line_start = old.text.line_start
    runs = [
        Span(start, end) for start, end, _ in buffer.edits() if line_start(start) == start and line_start(end) == end
    ]
    real = line_edits(before, after)
    layout = []
    for edit in line_edits(before, old.edited(Edit(*run, b"\0%d\n" % number) for number, run in enumerate(runs))):
        clashes = [other.start for other in real if other.start < edit.end and edit.start < other.end]
        if not clashes:
            layout.append(edit)
        elif _MARK.search(edit.text) and not before[edit.start : edit.end].strip():
            layout.append(Edit(clashes[0], clashes[0], edit.text))
    marked = splice(before, sorted(layout + real, key=attrgetter("start", "end")))
    return old.with_text(_MARK.sub(lambda mark: runs[int(mark[1])].of(old), marked))


def _tables_undone(version: Edition, old: Edition) -> Edition:
    """Each table loses what its counterpart in `old` lacks, and a new one what all of the old ones lack."""

    def undo(codemod: Codemod, draft: Draft) -> None:
        tables = identities(draft.source)
        draft.offered = [table for key, table in tables.items() if codemod.name not in codemods_of(old.style, key)]
        for key in tables.keys() & old.tables:
            draft.outcomes[tables[key]].preferred_name = old.tables[key].name
        codemod.undo(draft)

    steps = [Inverse(item, partial(undo, item)) for item in reversed(old.migrator.codemods) if is_about_tables(item)]
    return version.undone(steps, old.project)


def _without_declarations(undone: Edition, given: Edition, base: Edition) -> Edition:
    """Also without the comments that the base has at its own, and the commented-out ones that `undo` added."""
    buffer, text = EditBuffer(undone.source), undone.text
    known = {comment.of(base) for item in base.source.declarations for comment in _comments_above(base.text, item)}
    for declaration in undone.source.declarations:
        # With the blank line that `undo` put below it, which would part an #if from its function.
        below = text.next_line(declaration.end)
        has_gap = text.ends_line(declaration.end) and text.ends_line(below)
        buffer.delete(declaration.start, below if has_gap else declaration.end)
        for comment in _comments_above(text, declaration):
            if comment.of(undone) in known:
                buffer.delete(*comment)
    commented = _keys(commented_declarations(given.source))
    for declaration in commented_declarations(undone.source):
        if declaration.kernel.key not in commented:
            buffer.delete(declaration.start, declaration.end)
    return undone.with_text(buffer.result())


def _comments_above(text: Text, declaration: Declaration) -> list[Span]:
    comments = text.comments_in(text.previous_code(declaration.start), declaration.start)
    return [comment for comment in comments if text.starts_line(comment.start)]


def _add_declarations(draft: Draft, base: Source, old: Source, new: Source) -> None:
    """Those that the change from `base` to `new` needs, and those that it added itself."""
    settled = {(entry.kernel, entry.guards) for entry in old.entries}
    declared = _keys(draft.source.declarations)
    known = declared | _keys(base.declarations)
    for table in draft.source.tables:
        wanted = set()
        for entry in table.entries:
            if not entry.kernel or entry.keyword or (entry.kernel, entry.guards) in settled:
                continue
            if entry.kernel.key not in declared or not draft.lookup.is_declared(table, entry):
                wanted.add(entry)
                settled.add((entry.kernel, entry.guards))
        declare(draft, table, wanted)
        known |= _keys(wanted)
    for declaration in new.declarations:
        if declaration.kernel.key not in known:
            _add(draft, declaration)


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
    """Those that the change from `base` to `new` removed or left unused, and the comments that it removed."""
    result, text = draft.source, draft.text
    disabled = _keys(entry for table in result.tables for entry in commented_entries(result, table))
    gone = _keys(old.entries, base.declarations) - _keys(result.entries, new.declarations, result.references)
    unsaid = prose_of(base) - prose_of(new)
    for declaration in result.declarations:
        start, end = declaration.start, declaration.end
        if declaration.kernel.key in gone & disabled and end <= text.line_end(start) < text.next_code(end):
            draft.insert(start, b"// ")
        elif declaration.kernel.key in gone:
            draft.delete(start, end)
        for comment in _comments_above(text, declaration) + text.comments_in(end, text.trail_end(end)):
            if wording_of(comment.of(text.data)) in unsaid:
                draft.delete(*comment)


def _keys(*groups: Iterable[Entry | Declaration | Reference]) -> set[bytes]:
    return {item.kernel.key for group in groups for item in group if item.kernel}


def lacks_the_migration(base: Edition, side: Edition) -> bool:
    """Whether a table of the base is migrated further, or the side has a chain where the base calls a policy."""
    if side.lags(base):
        return True
    restored = side.chains and _subjects(side) & (_subjects(base.without_policies) - _subjects(base))
    return bool(restored) and not side.has_policies


def _subjects(version: Edition) -> set[object]:
    return set(map(_subject, version.chains))


def _subject(chain: Chain) -> object:
    return chain.function and chain.function.full_name, chain.operand, chain.negated


def with_chains_of(old: Edition, version: Edition, new_at: int | None = None) -> Edition:
    """A whole chain gets the old version's text if it tests the same types, and else the old order of its types.

    With `new_at`, that many of those come before the types that the old one lacks.
    """
    shared = _subjects(old) & _subjects(version)
    texts, orders = {}, {}
    for subject, terms, extent in _whole_chains(old, shared):
        texts[subject, frozenset(terms)] = extent.of(old)
        orders[subject] = terms
    edits = []
    for subject, terms, extent in _whole_chains(version, shared):
        if text := texts.get((subject, frozenset(terms))):
            edits.append(Edit(*extent, text))
        elif not version.text.comments_in(*extent):
            spans = [terms[name] for name in orders.get(subject, ()) if name in terms]
            if new_at is not None:
                spans[new_at:new_at] = [span for span in terms.values() if span not in spans]
            edits += [Edit(*place, span.of(version)) for place, span in zip(sorted(spans), spans, strict=True)]
    return version.edited(edits)


def _whole_chains(version: Edition, shared: set[object]) -> Iterator[tuple[object, dict[str, Span], Span]]:
    """Each one's subject, terms by type, and extent. A function that only one version has may have been renamed."""
    extra = version.source.config.extra_element_types
    for chain in version.chains:
        if chain.understood and chain.is_pure and chain.is_unbroken and not version.text.directives_in(*chain.extent):
            terms = {canonical_type(name, extra) or name: term.span for term in chain.terms if (name := term.literal)}
            yield (
                (_subject(chain) if _subject(chain) in shared else (chain.operand, chain.negated)),
                terms,
                chain.extent,
            )
