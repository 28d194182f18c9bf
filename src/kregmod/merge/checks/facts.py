"""Compares what a clean merge says with the versions that git gave, in a way that the migration does not change."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from functools import partial
from typing import NamedTuple

from kregmod.cpp.preprocessor import CONDITIONAL, condition_of
from kregmod.cpp.spans import blank
from kregmod.cpp.text import show
from kregmod.cpp.tokens import TOKEN, split_tokens
from kregmod.kernels.model import Kernel
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of
from kregmod.merge.checks.comments import fault_of_comments
from kregmod.merge.checks.names import fault_of_names
from kregmod.merge.styles import Identity, identities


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


def fault_of_merge(versions: Sequence[Source], result: Source, spare_includes: Set[bytes] = frozenset()) -> str | None:
    """Why `result` is not a merge of base, ours and theirs that holds both changes and builds."""
    includes = partial(_fault_of_includes, spare=spare_includes)
    for check in (_fault_of_facts, includes, fault_of_names, fault_of_comments):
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


def _fault_of_includes(versions: Sequence[Source], result: Source, spare: Set[bytes]) -> str | None:
    base, ours, theirs = map(includes_of, versions)
    merged = includes_of(result)
    wanted = (ours & theirs) | ((ours | theirs) - base)
    missing = sorted(wanted - merged - spare)
    if missing:
        return f"the include of {show(missing[0])} would be lost"
    returned = sorted((base - wanted - spare) & merged)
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
