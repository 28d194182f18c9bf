"""Which validators a file can call, and what it must include for that."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import NamedTuple

from kregmod.cpp.locating import folder_of
from kregmod.cpp.preprocessor import covers, shared_guards
from kregmod.cpp.text import Directive
from kregmod.engine.draft import Draft
from kregmod.engine.headers import build_guards, includes_in_force
from kregmod.engine.project import Project
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.validators import Validator, holds_only_constants, read_validators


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
        line = source.text.data[include.start : include.end]
        if validator.path in draft.project.includes.reachable(draft.path, line):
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
    project = draft.project
    needed: list[list[str]] = []  # of each list, any one will do
    for directive in header.text.directives:
        if paths := _included(project, validator.path, header, directive):
            needed.append(paths)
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
    source = draft.source
    guards_of_tables = [table.guards for table in source.tables]
    guards = shared_guards(guards_of_tables)
    seen: set[str] = set()
    for directive in source.text.directives_in(0, source.text.next_code(0)):
        if covers(source.guards_at(directive.start), guards):
            paths = _included(draft.project, draft.path, source, directive)
            if len(paths) == 1 and _always_leads_to(draft.project, paths[0], targets, seen):
                return directive
    return None


def _always_leads_to(project: Project, start: str, targets: Collection[str], seen: set[str]) -> bool:
    pending = [start]
    while pending:
        path = pending.pop()
        if path in targets:
            return True
        if path in seen:
            continue
        seen.add(path)
        below = project.includes.reachable(path, project.includes.text_of(path))
        if set(targets).isdisjoint(below):
            continue
        header = project.source(path)
        if header:
            pending += _unconditional_includes(project, path, header)
    return False


def _unconditional_includes(project: Project, path: str, header: Source) -> list[str]:
    found = []
    for directive in header.text.directives:
        paths = _included(project, path, header, directive)
        if len(paths) == 1 and not build_guards(header, directive.start):
            found += paths
    return found


def _included(project: Project, path: str, source: Source, directive: Directive) -> list[str]:
    """The headers of the tree that a directive may mean."""
    return list(project.includes.direct(path, source.text.data[directive.start : directive.end]))


def can_include(draft: Draft, header: str) -> bool:
    """Whether the file's build shows that it finds a header. A plugin's may have only the public include root."""
    project = draft.project
    spelling = project.include_spelling(header, draft.path)
    root = header.removesuffix(spelling)
    if root == header or root == folder_of(draft.path) or "include" in root.split("/"):
        return True

    pending = [(draft.path, draft.source, shared_guards([table.guards for table in draft.source.tables]))]
    seen = {draft.path}
    while pending:
        path, source, guards = pending.pop(0)
        for include in source.text.directives:
            if include.name != b"include" or not covers(build_guards(source, include.start), guards):
                continue
            written = os.fsdecode(include.body.strip()[1:-1])
            for found in _included(project, path, source, include):
                is_beside = found == folder_of(path) + written
                if found == root + written and not is_beside:
                    return True
                if found not in seen and (inner := project.source(found)):
                    seen.add(found)
                    pending.append((found, inner, guards))
    return False
