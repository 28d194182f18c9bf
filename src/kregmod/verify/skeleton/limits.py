"""What a skeleton cannot show. Each function raises `CannotTell` if the file has such a thing."""

from __future__ import annotations

import re

from kregmod.cpp.conditions import Guards
from kregmod.cpp.text import WORD, show
from kregmod.kernels.model import Table
from kregmod.kernels.names.hiding import hidden_name
from kregmod.verify.text.check_headers import is_at_top_level
from kregmod.verify.text.versions import Version

_OPENS_NAMESPACE = re.compile(rb"\bnamespace\b[^;{]*(?:\{|\Z)")


def require_plain_surroundings(version: Version) -> None:
    """The namespace of every table and declaration must be the one that it seems to be in."""
    source = version.source
    for problem in source.unread:
        # Beside a table, each kernel that other code names has a probe, and that code must stay the same.
        if not source.tables or problem not in source.loose_entries:
            raise version.doubt(problem.offset, problem.cause)
    for reference in source.references if source.tables else ():
        if reference.kernel is None:
            raise version.doubt(reference.start, "this macro may name any kernel")
    for block in source.outline.blocks:
        if block.inline:  # clang leaves these out of a class's name
            raise version.doubt(block.head, "inline namespaces are not told apart")
    _require_visible_namespaces(version)
    if source.tables:
        _require_no_fragments(version)


def _require_visible_namespaces(version: Version) -> None:
    source = version.source
    written = set()
    for item in version.items:
        written.update(item.outside)
    for name in sorted(written & version.macros.by_name.keys()):
        for inner in (name, *version.macros.words([name])):
            for body in version.macros.bodies(inner):
                if _OPENS_NAMESPACE.search(body) and body.count(b"{") != body.count(b"}"):
                    raise version.doubt(source.words.offsets(name)[0], f"the macro `{show(name)}` opens a namespace")


def _require_no_fragments(version: Version) -> None:
    includes = version.side.includes
    declarations = version.source.declarations
    for include in version.includes:
        start = include.directive.start
        if not is_at_top_level(version, include):
            where = "inside a namespace or function"
        elif declarations and declarations[0].start < start:
            where = "below declarations that it may need"
        else:
            continue
        for path in include.headers:
            if version.source.macros.mentions(includes.text_of(path)):
                raise version.doubt(start, f"this #include names kernels {where}")


def require_known_entries(version: Version) -> None:
    source = version.source
    for table in source.tables:
        if source.outline.doubtful_from < table.start:
            raise version.doubt(source.outline.doubtful_from, "this #if opens or closes a namespace")
        for entry in table.entries:
            if entry.kind == "other":
                raise version.doubt(entry.start, f"`{show(entry.spelling)}` needs the real headers")
        for directive in source.text.directives_in(*table.initializer):
            if directive.name == b"include":
                raise version.doubt(directive.start, "the table includes another file")
        if WORD.search(table.bound) and not table.bound[:1].isdigit():
            raise version.doubt(table.start, f"the bound `{show(table.bound)}` needs the real headers")
        if hidden := hidden_name(source, version.lookup, table):
            raise version.doubt(hidden.offset, hidden.cause)
        _require_plain_guards(version, table)


def guard_stacks(table: Table) -> set[Guards]:
    """Those of a table and of its entries."""
    stacks = {table.guards}
    for entry in table.entries:
        stacks.add(entry.guards)
    return stacks


def tested_macros(table: Table) -> set[bytes]:
    found: set[bytes] = set()
    for guards in guard_stacks(table):
        found.update(WORD.findall(" ".join(guards).encode()))
    return found


def _require_plain_guards(version: Version, table: Table) -> None:
    for name in sorted(tested_macros(table)):
        for macro in version.source.macros.by_name.get(name, ()):
            if WORD.search(macro.body or b""):
                raise version.doubt(table.start, f"a guard tests `{show(name)}`, which other macros define")
