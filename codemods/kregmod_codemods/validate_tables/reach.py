"""Which validators a file can call, and what it must include for that."""

from __future__ import annotations

from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, all_of, can_hold, covers, macros_tested, shared_guards
from kregmod.cpp.includes import Include
from kregmod.cpp.spans import Directive
from kregmod.engine.draft import Draft
from kregmod.engine.including import build_guards, includes_in_force
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import Validator, holds_only_constants, read_validators
from kregmod.workspace.tree import folder_of


class Access(NamedTuple):
    needs_include: bool
    after: int = 0  # the include must stand below this offset


def find_validators(draft: Draft) -> list[Validator]:
    """Those of the file itself, and of all the tree's headers."""
    validators = read_validators(draft.path, draft.source)
    for validator in draft.project.validators:
        if validator.path != draft.path:
            validators.append(validator)
    return validators


def is_declared_at(draft: Draft, validator: Validator, offset: int) -> bool:
    """Whether the validator is above the offset, or an include that is in force there may lead to it."""
    source = draft.source
    if validator.path == draft.path:
        return validator.start < offset
    for include in includes_in_force(source, offset, source.guards_at(offset)):
        if validator.path in draft.surroundings.reached_by(include):
            return True
    return False


def access_to(draft: Draft, validator: Validator, table: Table) -> Access | None:
    """None if a check of the table might not compile with this validator, or its header would bring other code."""
    home = draft.source if validator.path == draft.path else draft.project.source(validator.path)
    if home is None or not covers(build_guards(home, validator.start), table.guards):
        return None
    if not validator.is_generic and not _has_the_same_type(draft, validator, table):
        return None
    if home is draft.source:
        start = table.function.item.start if table.function else table.start
        return Access(needs_include=False) if validator.start < start else None
    if holds_only_constants(home):
        after = _end_of_prerequisites(draft, validator, home)
        if after is not None:
            return Access(needs_include=True, after=after)
    return Access(needs_include=False) if _first_include_of(draft, [validator.path]) else None


def _has_the_same_type(draft: Draft, validator: Validator, table: Table) -> bool:
    lookup, name = draft.lookup, draft.source.table_type
    homes = lookup.support_homes(name, lookup.levels_of(table))
    return bool(homes) and homes == lookup.support_homes(name, lookup.levels(validator.namespace, 0))


def _end_of_prerequisites(draft: Draft, validator: Validator, header: Source) -> int | None:
    """From where on the file has the table type and all that the header includes; None if it never has.

    Below that, the header's own includes do nothing, whatever macros the file's other headers set.
    """
    needed: list[list[str]] = []  # of each list, any one will do
    for directive in header.text.directives:
        if paths := draft.project.includes.resolve(directive, validator.path).headers:
            needed.append(paths + _headers_that_skip(draft, build_guards(header, directive.start)))
        elif directive.name == b"include" and not _is_available(draft, directive.body.strip()[1:-1]):
            return None
    if not validator.is_generic:
        needed.append(_headers_with_table_type(draft))
    after = 0
    for paths in needed:
        include = _first_include_of(draft, paths)
        if include is None:
            return None
        after = max(after, include.end)
    return after


def _headers_that_skip(draft: Draft, guards: Guards) -> list[str]:
    """Those of the file that switch off an include under `#ifndef MACRO`, as a shared provider's bridge does."""
    found = []
    for macro in macros_tested(all_of(guards)) if guards else ():
        if can_hold((*guards, f"defined({macro})")):
            continue
        for path in draft.project.includes.naming(draft.surroundings.headers, macro.encode()):
            header = draft.project.source(path)
            defines = header.macros.by_name.get(macro.encode(), ()) if header else ()
            if header and any(not build_guards(header, item.span.start) for item in defines):
                found.append(path)
    return found


def _is_available(draft: Draft, library_header: bytes) -> bool:
    """Whether it is of the standard library, or one that the file uses anyway."""
    if b"/" not in library_header or library_header in draft.text.data:
        return True
    return any(library_header in draft.project.includes.text_of(path) for path in draft.surroundings.headers)


def _headers_with_table_type(draft: Draft) -> list[str]:
    name = draft.source.table_type
    found = []
    for path in draft.surroundings.headers_naming(name):
        header = draft.project.source(path)
        if header is None:
            continue
        declared = {item.name for item in header.support_names}
        if name in declared:
            found.append(path)
    return found


def _first_include_of(draft: Draft, targets: Collection[str]) -> Directive | None:
    """The first include at the top of the file that leads to one of these headers in every build of its tables."""
    includes = draft.project.includes
    for include in _includes_of_tables(draft, draft.text.next_code(0)):
        if len(include.headers) != 1 or includes.closure(include.headers).isdisjoint(targets):
            continue
        below = (inner for _, inner in includes.walk(include.headers, surely=True))
        if any(step.headers[0] in targets for step in chain([include], below)):
            return include.directive
    return None


def _includes_of_tables(draft: Draft, end: int) -> list[Include]:
    """Those above `end` that count wherever the file's tables do."""
    guards = shared_guards([table.guards for table in draft.source.tables])
    return draft.project.includes.among(includes_in_force(draft.source, end, guards), draft.path)


def can_include(draft: Draft, header: str) -> bool:
    """Whether the file's build shows that it finds a header. A plugin's may have only the public include root."""
    project = draft.project
    spelling = project.include_spelling(header, draft.path)
    root = header.removesuffix(spelling)
    if root == header or root == folder_of(draft.path) or "include" in root.split("/"):
        return True

    own = _includes_of_tables(draft, len(draft.text.data))
    below = project.includes.walk([path for include in own for path in include.headers], surely=True)
    for path, include in chain(((draft.path, include) for include in own), below):
        if root + include.spelling in include.headers and root != folder_of(path):
            return True
    return False
