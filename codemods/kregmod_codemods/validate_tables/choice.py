"""Chooses the validator for a table: one that the tree has wherever that can serve, else a generated one."""

import os
import posixpath
from collections.abc import Collection
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, all_of, can_hold, covers, joined, macros_tested, shared_guards
from kregmod.cpp.includes import Include
from kregmod.cpp.text import Directive
from kregmod.engine.draft import Draft
from kregmod.engine.including import build_guards, includes_in_force, is_included_at
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import Validator, check_of, holds_only_constants
from kregmod.workspace.settings import VALIDATOR
from kregmod.workspace.tree import folder_of
from kregmod_codemods.shared import CXX_STANDARD
from kregmod_codemods.validate_tables.header import (
    VALIDATION_HEADER,
    VALIDATION_NAMESPACE,
    find_validators,
    hand_made_validators,
    header_path,
    is_generated,
    needs_sentinel_form,
)

_LIBRARY_FOLDERS = ("core/", "contrib_ops/")


class Access(NamedTuple):
    needs_include: bool
    after: int = 0  # the include must stand below this offset


def is_declared_at(draft: Draft, validator: Validator, offset: int) -> bool:
    """Whether the validator is above the offset, or an include that is in force there may lead to it."""
    source = draft.source
    if validator.path == draft.path:
        return validator.start < offset
    includes = includes_in_force(source, offset, source.guards_at(offset))
    return any(validator.path in draft.surroundings.reached_by(include) for include in includes)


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
    headers = {path: draft.project.source(path) for path in draft.surroundings.headers_naming(name)}
    return [
        path for path, header in headers.items() if header and any(item.name == name for item in header.support_names)
    ]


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


class Choice(NamedTuple):
    path: str
    namespace: tuple[bytes, ...]
    takes_sentinel: bool
    needs_include: bool = True
    after: int = 0  # the include must stand below this offset
    needs_two_arguments: bool = False  # so a table without a sentinel passes its first entry as one


class Chooser:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft

    @cached_property
    def generated(self) -> Choice:
        """The generated header as it is, or as it would be written."""
        draft = self._draft
        path = header_path(draft)
        if forms := [validator for validator in self._validators if validator.path == path]:
            takes_sentinel = any(form.takes_sentinel for form in forms)
            return Choice(path, forms[0].namespace, takes_sentinel)
        names = draft.config.get(VALIDATION_NAMESPACE).encode().split(b"::")
        return Choice(path, tuple(filter(None, names)), needs_sentinel_form(draft))

    @cached_property
    def _validators(self) -> list[Validator]:
        """The file's own first, then the configured header's, those that it includes, and the generated ones."""
        draft = self._draft
        configured = posixpath.normpath(draft.config.get(VALIDATION_HEADER))

        def rank(validator: Validator) -> tuple[bool, ...]:
            is_own = validator.path == draft.path
            is_included = self.includes(validator.path)
            return is_own, validator.path == configured, is_included, is_generated(draft, validator)

        return sorted(find_validators(draft), key=rank, reverse=True)

    def spelling(self, header: str) -> bytes:
        return b'"%b"' % os.fsencode(self._draft.project.include_spelling(header, self._draft.path))

    def includes(self, header: str) -> bool:
        spelling = self.spelling(header)
        return any(directive.included == spelling for directive in self._draft.text.directives)

    def can_reach(self, choice: Choice) -> bool:
        draft = self._draft
        if not choice.needs_include or self.includes(choice.path):
            return True
        # A provider of the library itself is built with all of the library's include roots.
        root = choice.path.removesuffix(draft.project.include_spelling(choice.path, draft.path))
        is_in_library = draft.path.startswith(tuple(root + folder for folder in _LIBRARY_FOLDERS))
        return is_in_library or can_include(draft, choice.path)

    def for_new_check(self, table: Table) -> Choice:
        """One that a person wrote is best, and then one that takes a sentinel just if the table has one."""

        def rank(validator: Validator) -> tuple[bool, ...]:
            is_set = validator.path == posixpath.normpath(self._draft.config.get(VALIDATION_HEADER))
            is_second_best = is_generated(self._draft, validator) and not is_set
            return is_second_best, validator.takes_sentinel != table.has_sentinel

        for validator in sorted(filter(self._is_eligible, self._validators), key=rank):
            if access := access_to(self._draft, validator, table):
                takes = validator.takes_sentinel
                return Choice(validator.path, validator.namespace, takes, access.needs_include, access.after, takes)
        return self.generated

    def is_by_hand(self, choice: Choice) -> bool:
        return any(validator.path == choice.path for validator in hand_made_validators(self._draft))

    def why_not_by_hand(self) -> str | None:
        """Why a table gets the generated validator although the tree has one of its own."""
        for validator in hand_made_validators(self._draft):
            if not self._is_eligible(validator):
                return f"{validator.path} is outside this file's include roots, or too new for its C++ standard"
            return f"{validator.path} needs a header, a macro or a table type that this file may not have"
        return None

    def defined_twice(self, offset: int) -> tuple[Validator, Validator] | None:
        """Two definitions of one overload that are both declared at the offset."""
        draft = self._draft
        for one, other in combinations(self._validators, 2):
            forms = {(item.namespace, item.takes_sentinel, item.is_generic) for item in (one, other)}
            if len(forms) == 1 and is_declared_at(draft, one, offset) and is_declared_at(draft, other, offset):
                guards = [
                    build_guards(draft.project.source(item.path) or draft.source, item.start) for item in (one, other)
                ]
                if can_hold(joined(*guards)):
                    return one, other
        return None

    def _is_eligible(self, validator: Validator) -> bool:
        draft = self._draft
        if validator.path in (draft.path, self.generated.path) or self.includes(validator.path):
            return True
        if validator.is_consteval and 0 < draft.config.get(CXX_STANDARD) < 20:
            return False
        is_outside_the_roots = self.spelling(validator.path).startswith(b'"../')
        if is_generated(draft, validator):
            return not is_outside_the_roots and not draft.config.get(VALIDATION_HEADER)
        if validator not in hand_made_validators(draft):
            return False
        # The reducer compiles a copy of the file in another folder.
        return not (is_outside_the_roots and draft.project.readers(draft.path))

    def for_lost_include(self, table: Table) -> Choice | None:
        """The header that the table's check needs, if nothing above the check declares its validator."""
        draft = self._draft
        check = check_of(draft.source, table)
        if check is None:
            return None
        first = draft.source.mentions(VALIDATOR)[0]
        qualifier = draft.text.qualifier_before(check) or _named_by_using(draft, first)
        meant = []
        for validator in self._validators:
            if not _may_mean(qualifier, validator.namespace):
                continue
            if is_declared_at(draft, validator, check):
                return None
            meant.append(validator)
        has_two_arguments = b"," in draft.text.code[check : draft.text.code.find(b")", check)]
        for validator in meant:
            in_scope = qualifier or draft.outcomes[table].namespace[: len(validator.namespace)] == validator.namespace
            if in_scope and validator.takes_sentinel == has_two_arguments and self._is_eligible(validator):
                access = access_to(draft, validator, table)
                after = access.after if access else draft.text.next_code(0)
                return Choice(validator.path, validator.namespace, has_two_arguments, after=after)
        return self._for_lost_header(check, first, qualifier)

    def _for_lost_header(self, check: int, first: int, qualifier: bytes) -> Choice | None:
        draft = self._draft
        if qualifier.strip(b":") not in (b"", b"::".join(self.generated.namespace)):
            return None
        if not _statement_at(draft, first).startswith(b"static_assert"):
            return None  # the file has a validator of its own
        if is_included_at(draft, VALIDATOR, check, self.spelling(self.generated.path)):
            return None
        return self.generated


def _statement_at(draft: Draft, offset: int) -> bytes:
    """From its start to the offset."""
    code = draft.text.code
    end_of_previous = max(code.rfind(mark, 0, offset) for mark in (b";", b"{", b"}"))
    return code[end_of_previous + 1 : offset].lstrip()


def _named_by_using(draft: Draft, first_mention: int) -> bytes:
    is_using = _statement_at(draft, first_mention).startswith(b"using")
    return draft.text.qualifier_before(first_mention) if is_using else b""


def _may_mean(qualifier: bytes, namespace: tuple[bytes, ...]) -> bool:
    whole = b"::".join((b"", *filter(None, namespace), b""))
    if qualifier.startswith(b"::"):
        return whole == qualifier
    return whole.endswith(b"::" + qualifier)
