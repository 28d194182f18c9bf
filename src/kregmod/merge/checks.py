"""Checks a clean merge against the versions that git gave: it has what they say, and its names still mean something."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.text import Span, blank, show
from kregmod.cpp.tokens import TOKEN, split_tokens
from kregmod.kernels.model import Kernel
from kregmod.kernels.names.lookup import LOCAL, Homes, Lookup
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.merge.migrating import Migrator
from kregmod.merge.styles import Identity, codemods_of, identities

_WORD = re.compile(rb"[A-Za-z0-9\x80-\xff]+")
_HEADING = re.compile(rb"forward decl\w*(?: (?:of|for) (?:\w+ ){0,6}(?:kernels?|class(?:es)?|ops|operators))?")
_COMMENTED_KEYWORD = re.compile(rb"(?<=<)\s*(?:class|struct)\b")


class Fact(NamedTuple):
    description: str  # for a message, and all that tells most facts apart
    place: object = None


def facts_of(source: Source, shared: set[Identity]) -> Counter[Fact]:
    """Each token has its namespace and guards, so that one side's code cannot land in the other's new #if.

    The tables that are not `shared` by all versions count as one, since a side may have renamed their functions.
    """
    facts: Counter[Fact] = Counter()
    for key, table in identities(source).items():
        for entry in table.entries:
            description = f"the entry {entry.kernel or show(entry.spelling) or entry.kind}"
            facts[_fact_at(source, entry.start, description, key if key in shared else None)] += 1
    for match in TOKEN.finditer(_other_code(source)):
        if not match[0].isspace():
            token = source.text.data[match.start() : match.end()] if b'"' in match[0] else match[0]  # strings are blank
            description = "a use of a table" if token == b"@" else f"`{show(token)}`"
            facts[_fact_at(source, match.start(), description, source.namespace_at(match.start()))] += 1
    for directive in source.text.directives:
        if directive.name == b"include":
            facts[_fact_at(source, directive.start, f"the include of {show(directive.body.strip())}")] = 1
        elif directive.name not in CONDITIONAL:
            # Word by word, since both sides may change one long `#define`. `class` there is the migration's.
            tokens = [token for token in split_tokens(directive.body) if token not in (b"class", b"struct")]
            facts.update(Fact(f"`{show(token)}` in a #{show(directive.name)}") for token in tokens)
    facts.update(Fact(f'the comment "{show(wording)}"') for wording in prose_of(source))
    return facts


def _fact_at(source: Source, offset: int, description: str, place: object = None) -> Fact:
    guards = source.preprocessor.build_guards_at(offset)
    return Fact(description + "".join(f" under `{guard}`" for guard in guards), place)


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


def fault_of_merge(versions: Sequence[Source], result: Source) -> str | None:
    """Why `result` is not a merge of base, ours and theirs that holds both changes and builds."""
    shared = set.intersection(*(set(identities(source)) for source in versions))
    base, ours, theirs, merged = [facts_of(source, shared) for source in (*versions, result)]
    for fact in {**theirs, **ours, **base, **merged}:
        change = merged[fact] - base[fact]
        least, most = _combined_change(ours[fact] - base[fact], theirs[fact] - base[fact])
        if change < least:
            return f"{fact.description} would be lost"
        if change > most:
            return f"{fact.description} would be there more often than the two sides want"
    return fault_of_names(versions, result)


def _combined_change(ours: int, theirs: int) -> list[int]:
    """The least and the most. The changes add up, but one that both sides made counts once."""
    once = max(ours, theirs, key=abs) if ours * theirs > 0 else ours + theirs
    return sorted((once, ours + theirs))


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
    faults = (check(versions, result) for check in (_fault_of_classes, _fault_of_table_names, _fault_of_checks))
    return next(filter(None, faults), None)


def _fault_of_checks(versions: Sequence[Source], result: Source) -> str | None:
    """Which include declares a check's function is unknown, so one that went with the last such call must be there."""
    for name in sorted(_checking_functions(result)):
        sides = [_includes(side) for side in versions[1:] if name in _checking_functions(side)]
        is_dropped = len(sides) == 1 and name in _checking_functions(versions[0])
        if is_dropped and not sides[0] <= _includes(result):
            return f"`{show(name)}` would be called without its include"
    return None


def _checking_functions(source: Source) -> set[bytes]:
    checks = [source.text.code[start:end] for table in source.tables for start, end in checks_of(source, table)]
    return {check.split(b"(")[1].rpartition(b":")[2].strip() for check in checks}


def _includes(source: Source) -> set[bytes]:
    return {directive.included for directive in source.text.directives if directive.included}


def new_style_in(migrator: Migrator, result: Source, old: Source) -> str | None:
    """Migrated code needs the header and the scripts that came with the migration."""
    old_style, style = migrator.style(old), migrator.style(result)
    inlined = {key for key, table in identities(old).items() if any(entry.keyword for entry in table.entries)}
    for key, table in identities(result).items():
        if style[key].codemods - codemods_of(old_style, key):
            return f"the table `{show(table.name)}` is migrated, and this branch is not"
        for entry in table.entries:
            if entry.keyword and table.function and key not in inlined:
                return f"the entry {entry.kernel} is inlined, and its table is inside a function"
    return None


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
    for name in sorted({table.name for source in versions for table in source.tables}):
        if _stray_mentions(result, name) > _stray_mentions(ours, name) + _stray_mentions(theirs, name):
            return f"`{show(name)}` would name no table where it is used"
    return None


def _stray_mentions(source: Source, name: bytes) -> int:
    tables = [table for table in source.tables if table.name == name]
    uses = [use.end - len(name) for table in tables for use in source.uses(table).found]
    return len(set(source.mentions(name)).difference(uses, (table.name_start for table in tables)))


def lost_comment(base: Source, side: Source, result: Source) -> str | None:
    """One that the side has added, as inside a chain that the merge replaces whole."""
    lost = prose_of(side) - prose_of(base) - prose_of(result)
    return f'the comment "{show(min(lost))}" would be lost' if lost else None


def wording_of(comment: bytes) -> bytes:
    """What a comment says, without its markers, case and line breaks."""
    return b" ".join(_WORD.findall(_COMMENTED_KEYWORD.sub(b"", comment))).lower()


def prose_of(source: Source) -> set[bytes]:
    """The wording of each comment that says something of its own."""
    comments = set(source.text.comments).difference(_comments_that_go_with_code(source))
    wordings = {wording_of(source.text.data[start:end]) for start, end in comments}
    return {wording for wording in wordings if wording and not _HEADING.fullmatch(wording)}


def _comments_that_go_with_code(source: Source) -> Iterator[Span]:
    """Commented-out declarations, and the echoes in `#endif  // FEATURE` and `}  // namespace x`."""
    text = source.text
    for declaration in commented_declarations(source):
        yield from text.comments_in(declaration.start, declaration.end)
    for directive in text.directives:
        if directive.name in CONDITIONAL:
            yield from text.comments_in(directive.start, directive.end)
    for block in source.outline.blocks:
        closing = source.outline.closing[block.open]
        yield from text.comments_in(closing, text.line_end(closing))
