"""Checks a clean merge against the versions that git gave: its facts, its names and its comments."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.preprocessor import CONDITIONAL, condition_of
from kregmod.cpp.text import WORD, Span, blank, show
from kregmod.cpp.tokens import TOKEN, split_tokens
from kregmod.engine.codemod import Codemod
from kregmod.kernels.model import Kernel, Table
from kregmod.kernels.names.lookup import LOCAL, Homes, Lookup
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.merge.styles import Identity, codemods_anywhere, identities, style_of

_SPECIFIERS = frozenset(b"static constexpr const inline bool void int auto std class static_assert namespace".split())
_WORD = re.compile(rb"[A-Za-z0-9\x80-\xff]+")
_HEADING = re.compile(rb"forward decl\w*(?: (?:of|for) (?:\w+ ){0,6}(?:kernels?|class(?:es)?|ops|operators))?")
_COMMENTED_CODE = re.compile(rb"\)>?[,;][ \t\r]*$", re.MULTILINE)
_COMMENTED_KEYWORD = re.compile(rb"(?<=<)\s*(?:class|struct)\b")


class Fact(NamedTuple):
    description: str  # for a message, and all that tells most facts apart
    place: object = None


class Common(NamedTuple):
    """What the versions of a merge share. It decides how closely an entry's place is compared."""

    tables: set[Identity]  # the others count as one, since a side may have renamed their functions
    kernels: set[Kernel]
    # A side put these on kernels or took them off, and so also on or off a kernel that the other side added there.
    shifted_guards: set[str]


def common_to(versions: Sequence[Source]) -> Common:
    base, ours, theirs = [_guards_by_kernel(source) for source in versions]
    shifted: set[str] = set()
    for side in (ours, theirs):
        for kernel in base.keys() & side.keys():
            shifted |= base[kernel] ^ side[kernel]
    tables = set(identities(versions[0]))
    for source in versions[1:]:
        tables &= identities(source).keys()
    return Common(tables, base.keys() & ours.keys() & theirs.keys(), shifted)


def _guards_by_kernel(source: Source) -> dict[Kernel, set[str]]:
    guards: dict[Kernel, set[str]] = defaultdict(set)
    for table in source.tables:
        for entry in table.entries:
            if entry.kernel:
                guards[entry.kernel].update(entry.guards)
    return guards


def facts_of(source: Source, common: Common) -> Counter[Fact]:
    other_code = _other_code(source)
    facts = _entries(source, common)
    facts.update(_tokens(source, other_code))
    facts.update(_conditions(source, other_code))
    facts.update(_directives(source))
    return facts


def includes_of(source: Source) -> set[bytes]:
    includes = set()
    for directive in source.text.directives:
        if directive.name == b"include":
            includes.add(directive.body.strip())
    return includes


def _entries(source: Source, common: Common) -> Counter[Fact]:
    facts: Counter[Fact] = Counter()
    for key, table in identities(source).items():
        for entry in table.entries:
            description = f"the entry {entry.kernel or show(entry.spelling) or entry.kind}"
            for guard in entry.guards:
                if entry.kernel in common.kernels or guard not in common.shifted_guards:
                    description += f" under `{guard}`"
            facts[Fact(description, key if key in common.tables else None)] += 1
    return facts


def _other_code(source: Source) -> bytes:
    """The code without what migrating tables rewrites: tables, their names and checks, declarations, namespaces."""
    code = bytearray(source.text.code)
    for table in source.tables:
        blank(code, table.start, table.end)
        for use in source.uses(table).found:
            start = use.start
            if use.qualifier and code[:start].rstrip().endswith(b"::"):
                start -= len(use.qualifier)
            code[start : use.end] = b"@".ljust(use.end - start)
        for check in checks_of(source, table):
            blank(code, *check)
    for declaration in source.declarations:
        blank(code, declaration.start, declaration.end)
    for block in source.outline.blocks:
        closing = source.outline.closing[block.open]
        blank(code, block.head, block.open + 1)
        blank(code, closing, closing + 1)
    return bytes(code)


def _tokens(source: Source, other_code: bytes) -> Counter[Fact]:
    tokens: Counter[bytes] = Counter()
    for match in TOKEN.finditer(other_code):
        if match[0].isspace():
            continue
        is_string = b'"' in match[0]  # its contents are blank in the code
        tokens[source.text.data[match.start() : match.end()] if is_string else match[0]] += 1
    facts: Counter[Fact] = Counter()
    for token, number in tokens.items():
        facts[Fact("a use of a table" if token == b"@" else f"`{show(token)}`")] += number
    return facts


def _conditions(source: Source, other_code: bytes) -> Counter[Fact]:
    """The branches that hold other code. Those around entries are counted with the entries."""
    facts: Counter[Fact] = Counter()
    for conditional in source.preprocessor.conditionals:
        for head, body in conditional.branches():
            if other_code[body.start : body.end].strip():
                condition = condition_of(conditional.directives[0] if head.name == b"else" else head)
                facts[Fact(f"the branch for `{condition}`", head.name == b"else")] += 1
    return facts


def _directives(source: Source) -> Counter[Fact]:
    """Word by word, since both sides may change one long `#define`. `class` there is the migration's."""
    facts: Counter[Fact] = Counter()
    for directive in source.text.directives:
        if directive.name in CONDITIONAL or directive.name == b"include":
            continue
        for token in split_tokens(directive.body):
            if token not in (b"class", b"struct"):
                facts[Fact(f"`{show(token)}` in a #{show(directive.name)}")] += 1
    return facts


def fault_of_merge(versions: Sequence[Source], result: Source) -> str | None:
    """Why `result` is not a merge of base, ours and theirs that holds both changes and builds."""
    for check in (_fault_of_facts, _fault_of_includes, fault_of_names, fault_of_comments):
        fault = check(versions, result)
        if fault:
            return fault
    return None


def _fault_of_facts(versions: Sequence[Source], result: Source) -> str | None:
    common = common_to(versions)
    base, ours, theirs, merged = [facts_of(source, common) for source in (*versions, result)]
    for fact in {**theirs, **ours, **base, **merged}:
        change = merged[fact] - base[fact]
        least, most = _combined_change(ours[fact] - base[fact], theirs[fact] - base[fact])
        if change < least:
            return f"{fact.description} would be lost"
        if change > most:
            return f"{fact.description} would be there more often than the two sides want"
    return None


def _combined_change(ours: int, theirs: int) -> tuple[int, int]:
    """The changes add up, but one that both sides made counts once."""
    if ours > 0 and theirs > 0:
        return max(ours, theirs), ours + theirs
    if ours < 0 and theirs < 0:
        return ours + theirs, min(ours, theirs)
    return ours + theirs, ours + theirs


def _fault_of_includes(versions: Sequence[Source], result: Source) -> str | None:
    base, ours, theirs = map(includes_of, versions)
    merged = includes_of(result)
    wanted = (ours & theirs) | ((ours | theirs) - base)
    missing = sorted(wanted - merged)
    if missing:
        return f"the include of {show(missing[0])} would be lost"
    returned = sorted((base - wanted) & merged)
    if returned:
        return f"the include of {show(returned[0])} would stay, although one side removed it"
    return _fault_of_checks(versions, result)


def _fault_of_checks(versions: Sequence[Source], result: Source) -> str | None:
    """Which include declares a check's function is unknown, so one that went with the last such call must be there."""
    base, ours, theirs = versions
    for side in (ours, theirs):
        dropped = _checking_functions(base) - _checking_functions(side)
        called = sorted(dropped & _checking_functions(result))
        if called and includes_of(base) - includes_of(result):
            return f"`{show(called[0])}` would be called without its include"
    return None


def _checking_functions(source: Source) -> set[bytes]:
    names = set()
    for table in source.tables:
        for check in checks_of(source, table):
            callee = source.text.code[check.start : check.end].split(b"(")[1]
            names.add(callee.rpartition(b":")[2].strip())
    return names


class _Naming(NamedTuple):
    """A place that names a kernel class."""

    kernel: Kernel
    guards: Guards
    homes: Homes  # where the class is, or would be if it were declared beside this place
    declared: bool  # in every configuration


def fault_of_names(versions: Sequence[Source], result: Source) -> str | None:
    """What a version gets wrong by itself, or what kregmod cannot see there, is no fault of the merge."""
    most_unread = max(len(source.unread) for source in versions)
    if len(result.unread) > most_unread:
        return f"a table could no longer be read: {result.unread[-1].cause}"
    for check in (_fault_of_classes, _fault_of_table_names, _fault_of_new_names, _fault_of_include_guards):
        fault = check(versions, result)
        if fault:
            return fault
    return None


def new_style_in(result: Source, old: Source, codemods: Sequence[Codemod]) -> str | None:
    """Migrated code needs the header and the scripts that came with the migration."""
    old_style = style_of(old, codemods)
    old_tables = identities(old)
    anywhere = codemods_anywhere(old_style)
    style = style_of(result, codemods)
    for key, table in identities(result).items():
        allowed = old_style[key].codemods if key in old_style else anywhere
        if style[key].codemods - allowed:
            return f"the table `{show(table.name)}` is migrated, and this branch is not"
        was_inlined = key in old_tables and _has_inlined_entry(old_tables[key])
        for entry in table.entries:
            if entry.keyword and table.function and not was_inlined:
                return f"the entry {entry.kernel} is inlined, and its table is inside a function"
    return None


def _has_inlined_entry(table: Table) -> bool:
    return any(entry.keyword for entry in table.entries)


def _fault_of_classes(versions: Sequence[Source], result: Source) -> str | None:
    homes = defaultdict(set)
    undeclared = set()
    for source in versions[1:]:
        for naming in _namings(source):
            homes[naming.kernel.key].add(naming.homes)
            if not naming.declared:
                undeclared.add((naming.kernel.key, naming.guards))
    for naming in _namings(result):
        key = naming.kernel.key
        if not naming.declared and (key, naming.guards) not in undeclared:
            return f"{naming.kernel} would not be declared where it is used"
        if naming.homes not in homes[key]:
            return f"{naming.kernel} would name a class in another namespace"
    return None


def _namings(source: Source) -> Iterator[_Naming]:
    lookup = Lookup(source)
    for table in source.tables:
        levels = lookup.levels_of(table)
        beside = frozenset({lookup.context(table)})
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
            if not entry.kernel:
                continue
            if entry.keyword:
                declared = LOCAL not in homes
            else:
                declared = lookup.find(entry.kernel.key, levels, entry.start, entry.guards)[1]
            yield _Naming(entry.kernel, entry.guards, (homes - {LOCAL}) or beside, declared)
    for reference in source.references:
        if reference.kernel and reference.role == "use":
            homes = lookup.homes_of(reference)
            yield _Naming(reference.kernel, reference.guards, homes or frozenset({reference.namespace}), bool(homes))


def _fault_of_table_names(versions: Sequence[Source], result: Source) -> str | None:
    _, ours, theirs = versions
    names = set()
    for source in versions:
        for table in source.tables:
            names.add(table.name)
    for name in sorted(names):
        if _stray_mentions(result, name) > _stray_mentions(ours, name) + _stray_mentions(theirs, name):
            return f"`{show(name)}` would name no table where it is used"
    return None


def _stray_mentions(source: Source, name: bytes) -> int:
    offsets = set(source.words.offsets(name))
    for table in source.tables:
        if table.name == name:
            offsets.discard(table.name_start)
            for use in source.uses(table).found:
                offsets.discard(use.end - len(name))
    return len(offsets)


def _fault_of_new_names(versions: Sequence[Source], result: Source) -> str | None:
    """git may put what one side declares, such as a policy, under an #if or in a namespace of the other side's."""
    base, ours, theirs = map(_words_outside_checks, versions)
    for side, words in ((versions[1], ours - theirs), (versions[2], theirs - ours)):
        for name in sorted(words - base - _SPECIFIERS):
            is_kept = _is_declared_for_all(side, name) and result.words.offsets(name)
            if is_kept and not _is_declared_for_all(result, name):
                return f"`{show(name)}` would not be declared wherever it is used"
    return None


def _words_outside_checks(source: Source) -> set[bytes]:
    """A check declares nothing."""
    code = bytearray(source.rest)
    for table in source.tables:
        for check in checks_of(source, table):
            blank(code, *check)
    return set(WORD.findall(bytes(code)))


def _is_declared_for_all(source: Source, name: bytes) -> bool:
    """Whether the name first stands outside any function, at a place that all its other places can see."""
    offsets = source.words.offsets(name)
    if not offsets or source.outline.body_at(offsets[0]):
        return False
    guards = source.preprocessor.guards_at(offsets[0])
    namespace = tuple(filter(None, source.outline.namespace_at(offsets[0])))
    for offset in offsets[1:]:
        inside = tuple(filter(None, source.outline.namespace_at(offset)))
        if inside[: len(namespace)] != namespace or not covers(guards, source.preprocessor.guards_at(offset)):
            return False
    return True


def _fault_of_include_guards(versions: Sequence[Source], result: Source) -> str | None:
    """An include must not come under an #if that neither side has around it, unless that is around the code too."""
    on_sides: dict[bytes, list[str]] = defaultdict(list)
    for side in versions[1:]:
        for name, guards in _includes(side):
            on_sides[name] += guards
    around_code = result.preprocessor.guards_at(result.text.next_code(0))
    for name, guards in _includes(result):
        if name in on_sides and not covers(guards, (*on_sides[name], *around_code)):
            return f"{show(name)} would be included only under `{guards[-1]}`"
    return None


def _includes(source: Source) -> Iterator[tuple[bytes, Guards]]:
    for directive in source.text.directives:
        if directive.name == b"include":
            yield directive.body.strip(), source.preprocessor.guards_at(directive.start)


class Remark(NamedTuple):
    """One comment."""

    wording: bytes
    kernel: bytes | None  # the one whose entry or declaration it stands above, beside or in


def wording_of(comment: bytes) -> bytes:
    """What a comment says, without its markers, case and line breaks."""
    return b" ".join(_WORD.findall(_COMMENTED_KEYWORD.sub(b"", comment))).lower()


def prose_of(source: Source) -> set[bytes]:
    """The wording of each comment that says something of its own."""
    return {remark.wording for remark in _remarks(source)}


def fault_of_comments(versions: Sequence[Source], result: Source) -> str | None:
    base, ours, theirs = [list(_remarks(source)) for source in versions]
    merged = list(_remarks(result))
    fault = _lost_change(base, ours, theirs, merged) or _lost_change(base, theirs, ours, merged)
    if fault:
        return fault
    known = {*base, *ours, *theirs}
    # A heading such as "Opset 13" stands among both declarations and entries. One in its right place will do.
    astray = _on_kernels(known) - _on_kernels(known.intersection(merged))
    for remark in merged:
        if remark.kernel and remark.wording in astray:
            return f'the comment "{show(remark.wording)}" would stand at another kernel'
    return None


def _on_kernels(remarks: set[Remark]) -> set[bytes]:
    wordings = set()
    for remark in remarks:
        if remark.kernel:
            wordings.add(remark.wording)
    return wordings


def _lost_change(base: list[Remark], side: list[Remark], other: list[Remark], merged: list[Remark]) -> str | None:
    before, in_side, in_other, after = map(_counted, (base, side, other, merged))
    # The migration drops a paragraph that the table has with other line breaks.
    wordings = [remark.wording for remark in merged]
    running_text = b" %b " % b" ".join(wordings)
    for wording in sorted(before.keys() | in_side.keys()):
        added = in_side[wording] - before[wording]
        added_by_other = in_other[wording] - before[wording]
        if added < 0 and after[wording] > in_side[wording] + max(added_by_other, 0):
            return f'the comment "{show(wording)}" would stay, although one side removed it'
        if added <= 0:
            continue
        if not before[wording]:
            lost = b" %b " % wording not in running_text
        elif added_by_other:
            lost = in_other[wording] > 0 and not after[wording]
        else:
            lost = after[wording] <= before[wording]
        if lost:
            return f'the comment "{show(wording)}" would be lost'
    return None


def _counted(remarks: list[Remark]) -> Counter[bytes]:
    return Counter(remark.wording for remark in remarks)


def _remarks(source: Source) -> Iterator[Remark]:
    text = source.text
    skipped = _comments_that_go_with_code(source)
    places = _kernel_places(source)
    starts = [span.start for span, _ in places]
    for comment in text.comments:
        wording = wording_of(text.data[comment.start : comment.end])
        if comment in skipped or not wording or _HEADING.fullmatch(wording):
            continue
        if text.starts_line(comment.start):
            subject = text.next_code(comment.end)
            if _COMMENTED_CODE.search(text.data, comment.start, subject):  # it is, or is about, a disabled kernel
                subject = -1
        else:
            subject = text.code.rfind(b")", text.line_start(comment.start), comment.start)
        index = bisect_right(starts, subject) - 1
        on_kernel = index >= 0 and places[index][0].holds(subject)
        yield Remark(wording, places[index][1] if on_kernel else None)


def _kernel_places(source: Source) -> list[tuple[Span, bytes]]:
    places = []
    for declaration in source.declarations:
        places.append((Span(declaration.start, declaration.end), declaration.kernel.key))
    for table in source.tables:
        for entry in table.entries:
            if entry.kernel:
                places.append((Span(entry.start, entry.end), entry.kernel.key))
    return sorted(places)


def _comments_that_go_with_code(source: Source) -> set[Span]:
    """Commented-out declarations, and the echoes in `#endif  // FEATURE` and `}  // namespace x`."""
    text = source.text
    found = set()
    for declaration in commented_declarations(source):
        found.update(text.comments_in(declaration.start, declaration.end))
    for directive in text.directives:
        if directive.name in CONDITIONAL:
            found.update(text.comments_in(directive.start, directive.end))
    for block in source.outline.blocks:
        closing = source.outline.closing[block.open]
        found.update(text.comments_in(closing, text.line_end(closing)))
    return found
