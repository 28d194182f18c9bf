"""What a version of a file says, counted in a way that the migration of its tables does not change."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kregmod.cpp.preprocessor import CONDITIONAL, condition_of
from kregmod.cpp.text import STRING, blank, show
from kregmod.kernels.model import Kernel
from kregmod.kernels.source import Source
from kregmod.merge.assertions import checks_of
from kregmod.merge.identity import Identity, identities

_TOKEN = re.compile(rb"%b|\w+|\S" % STRING)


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
    for match in _TOKEN.finditer(other_code):
        is_string = match[0].startswith(b'"')  # its contents are blank in the code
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
        for token in _TOKEN.findall(directive.body):
            if token not in (b"class", b"struct"):
                facts[Fact(f"`{show(token)}` in a #{show(directive.name)}")] += 1
    return facts
