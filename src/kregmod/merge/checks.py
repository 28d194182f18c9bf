"""Checks a clean merge against the versions that git gave: it has what they say, and its names still mean something."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import starmap

from kregmod.cpp.outline import namespace_braces
from kregmod.cpp.text import CONDITIONAL, blank, blanked, show
from kregmod.cpp.tokens import split_tokens, tokens_at
from kregmod.kernels.model import Entry, Reference
from kregmod.kernels.names.lookup import LOCAL, Homes, Lookup
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.merge.migrating import Edition, Editions, shared_identities
from kregmod.merge.styles import Identity, codemods_of

_WORD = re.compile(rb"[A-Za-z0-9\x80-\xff]+")
_HEADING = re.compile(rb"forward decl\w*(?: (?:of|for) (?:\w+ ){0,6}(?:kernels?|class(?:es)?|ops|operators))?")
_COMMENTED_KEYWORD = re.compile(rb"(?<=<)\s*(?:class|struct)\b")


Fact = tuple[str, object]  # its description, which tells most facts apart, and its place


def _facts(version: Edition, shared: set[Identity]) -> Iterator[Fact]:
    """Each token has its namespace and guards, so that one side's code cannot land in the other's new #if.

    The tables that are not `shared` by all versions count as one, since a side may have renamed their functions.
    """
    source = version.source

    def at(offset: int, description: str) -> str:
        return description + "".join(f" under `{guard}`" for guard in source.preprocessor.build_guards_at(offset))

    for key, table in version.tables.items():
        for entry in table.entries:
            name = entry.kernel or show(entry.spelling) or entry.kind
            yield at(entry.start, f"the entry {name}"), key if key in shared else None
    for token, offset in tokens_at(source.text, _other_code(source), 0):
        yield at(offset, "a use of a table" if token == b"@" else f"`{show(token)}`"), source.namespace_at(offset)
    includes = set()
    for start, _, kind, body in source.text.directives:
        if kind == b"include":
            includes.add(at(start, f"the include of {show(body)}"))
        elif kind not in CONDITIONAL:
            # Word by word, since both sides may change one long `#define`. `class` there is the migration's.
            tokens = [token for token in split_tokens(body) if token not in (b"class", b"struct")]
            yield from ((f"`{show(token)}` in a #{show(kind)}", None) for token in tokens)
    yield from ((include, None) for include in sorted(includes))
    yield from ((f'the comment "{show(wording)}"', None) for wording in prose_of(source))


def _other_code(source: Source) -> bytes:
    """The code without what migrating tables rewrites: tables, their names and checks, declarations, namespaces."""
    code = bytearray(source.text.code)
    for table in source.tables:
        for start, end, qualifier, _, _ in source.uses(table).found:
            if source.text.comes_after(start, b"::"):
                start -= len(qualifier)
            code[start:end] = b"@".ljust(end - start)
        for span in ((table.start, table.end), *checks_of(source, table)):
            blank(code, *span)
    for declaration in source.declarations:
        blank(code, declaration.start, declaration.end)
    return blanked(bytes(code), namespace_braces(source.outline))


def fault_of_merge(versions: Editions, result: Edition) -> str | None:
    """Why `result` is not a merge of base, ours and theirs that holds both changes and builds."""
    shared = shared_identities(versions)
    base, ours, theirs, merged = (Counter(_facts(version, shared)) for version in (*versions, result))
    for fact in theirs | ours | base | merged:
        our_change, their_change, change = (side[fact] - base[fact] for side in (ours, theirs, merged))
        # The changes add up, but one that both sides made may count once.
        both = our_change + their_change
        once = max(our_change, their_change, key=abs) if our_change * their_change > 0 else both
        if change < min(once, both):
            return f"{fact[0]} would be lost"
        if change > max(once, both):
            return f"{fact[0]} would be there more often than the two sides want"
    return fault_of_names(versions, result)


def fault_of_names(versions: Editions, result: Edition) -> str | None:
    """What a version gets wrong by itself, or what kregmod cannot see there, is no fault of the merge."""
    base, *sides = versions
    if unread := result.source.unread[max(len(version.source.unread) for version in versions) :]:
        return f"a table could no longer be read: {unread[-1].cause}"
    known = {fact for side in sides for fact in _class_faults(side.source)}
    for fact in _class_faults(result.source):
        if fact not in known:
            return fact[0]
    for name in sorted({table.name for version in versions for table in version.source.tables}):
        if _stray_mentions(result.source, name) > sum(_stray_mentions(side.source, name) for side in sides):
            return f"`{show(name)}` would name no table where it is used"
    # Which include declares a check's function is unknown, so one that went with the last such call must be there.
    for name in sorted(_checking_functions(result) & _checking_functions(base)):
        callers = [side for side in sides if name in _checking_functions(side)]
        if len(callers) == 1 and _includes(callers[0]) - _includes(result):
            return f"`{show(name)}` would be called without its include"
    return None


def _class_faults(source: Source) -> Iterator[Fact]:
    """What is wrong with the places that name a kernel class, unless a side has the same."""
    for place, homes, is_declared in _namings(source):
        if not is_declared:
            yield f"{place.kernel} would not be declared where it is used", place.guards
        yield f"{place.kernel} would name a class in another namespace", homes


def _checking_functions(version: Edition) -> set[bytes]:
    return {check.split(b"(")[1].rpartition(b":")[2].strip() for check in version.checks}


def _includes(version: Edition) -> set[bytes]:
    return {directive.included for directive in version.text.directives} - {b""}


def new_style_in(result: Edition, old: Edition) -> str | None:
    """Migrated code needs the header and the scripts that came with the migration."""
    inlined = {key for key, table in old.tables.items() if any(entry.keyword for entry in table.entries)}
    for key, table in result.tables.items():
        if result.style[key].codemods - codemods_of(old.style, key):
            return f"the table `{show(table.name)}` is migrated, and this branch is not"
        for entry in table.entries:
            if entry.keyword and table.function and key not in inlined:
                return f"the entry {entry.kernel} is inlined, and its table is inside a function"
    return None


def _namings(source: Source) -> Iterator[tuple[Entry | Reference, Homes, bool]]:
    """Each place, where its class is or would be if it were declared beside it, and whether it is always declared."""
    lookup = Lookup(source)
    for table in source.tables:
        for entry, homes in lookup.entries(table):
            if entry.kernel:
                is_declared = LOCAL not in homes if entry.keyword else lookup.is_declared(table, entry)
                yield entry, (homes - {LOCAL}) or frozenset([lookup.context(table)]), is_declared
    for reference in source.references:
        if reference.kernel and reference.role == "use":
            homes = lookup.homes_of(reference)
            yield reference, homes or frozenset([reference.namespace]), bool(homes)


def _stray_mentions(source: Source, name: bytes) -> int:
    tables = [table for table in source.tables if table.name == name]
    uses = [use.end - len(name) for table in tables for use in source.uses(table).found]
    return len(set(source.mentions(name)).difference(uses, (table.name_start for table in tables)))


def lost_comment(base: Edition, side: Edition, result: Edition) -> str | None:
    """One that the side has added, as inside a chain that the merge replaces whole."""
    lost = prose_of(side.source) - prose_of(base.source) - prose_of(result.source)
    return f'the comment "{show(min(lost))}" would be lost' if lost else None


def wording_of(comment: bytes) -> bytes:
    """What a comment says, without its markers, case and line breaks."""
    return b" ".join(_WORD.findall(_COMMENTED_KEYWORD.sub(b"", comment))).lower()


def prose_of(source: Source) -> set[bytes]:
    """The wording of each comment that says something of its own.

    Commented-out declarations do not, nor the echoes in `#endif  // FEATURE` and `}  // namespace x`.
    """
    text = source.text
    closings = [source.outline.closing[block.open] for block in source.outline.blocks]
    spans = [(closing, text.line_end(closing)) for closing in closings]
    spans += [(item.start, item.end) for item in commented_declarations(source)]
    spans += [(item.start, item.end) for item in text.directives if item.name in CONDITIONAL]
    comments = set(text.comments).difference(*starmap(text.comments_in, spans))
    wordings = {wording_of(comment.of(text.data)) for comment in comments}
    return {wording for wording in wordings if wording and not _HEADING.fullmatch(wording)}
