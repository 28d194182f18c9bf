"""Chooses the validator for a table: one that the tree has wherever that can serve, else a generated one."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, all_of, can_hold, covers, macros_tested, shared_guards
from kregmod.cpp.includes import Include
from kregmod.cpp.text import Directive
from kregmod.engine.draft import Draft
from kregmod.engine.including import build_guards, includes_in_force, is_included_at
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import Validator, holds_only_constants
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


class Access(NamedTuple):
    needs_include: bool
    after: int = 0  # the include must stand below this offset


def is_declared_at(draft: Draft, validator: Validator, offset: int) -> bool:
    """Whether the validator is above the offset, or an include that is in force there may lead to it."""
    source = draft.source
    if validator.path == draft.path:
        return validator.start < offset
    includes = includes_in_force(source, offset, source.guards_at(offset))
    return validator.path in draft.surroundings.reached_by(includes)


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
    ends = [include.end for paths in needed if (include := _first_include_of(draft, paths))]
    return max(ends, default=0) if len(ends) == len(needed) else None


def _headers_that_skip(draft: Draft, guards: Guards) -> list[str]:
    """Those of the file that switch off an include under `#ifndef MACRO`, as a shared provider's bridge does."""
    found = []
    for macro in macros_tested(all_of(guards)) if guards else ():
        if can_hold((*guards, f"defined({macro})")):
            continue
        for path, header in draft.surroundings.models_naming(macro.encode()).items():
            if any(not define.guards for define in header.macros.by_name.get(macro.encode(), ())):
                found.append(path)
    return found


def _is_available(draft: Draft, library_header: bytes) -> bool:
    """Whether it is of the standard library, or one that the file uses anyway."""
    if b"/" not in library_header or library_header in draft.text.data:
        return True
    return any(library_header in draft.project.includes.text_of(path) for path in draft.surroundings.headers)


def _headers_with_table_type(draft: Draft) -> list[str]:
    name = draft.source.table_type
    headers = draft.surroundings.models_naming(name)
    return [path for path in headers if any(item.name == name for item in headers[path].support_names)]


def _first_include_of(draft: Draft, targets: Collection[str]) -> Directive | None:
    """The first include at the top of the file that leads to one of these headers in every build of its tables."""
    for include in _includes_of_tables(draft, draft.text.next_code(0)):
        if len(include.headers) == 1 and any(step.headers[0] in targets for _, step in _steps(draft, [include])):
            return include.directive
    return None


def _steps(draft: Draft, own: list[Include], *, surely: bool = True) -> Iterator[tuple[str, Include]]:
    """These includes of the file, and those that they lead to, `surely` in every build. Each comes with its file."""
    yield from ((draft.path, include) for include in own)
    yield from draft.project.includes.walk([path for include in own for path in include.headers], surely=surely)


def _includes_of_tables(draft: Draft, end: int) -> list[Include]:
    """Those above `end` that count wherever the file's tables do."""
    guards = shared_guards([table.guards for table in draft.source.tables])
    return draft.project.includes.among(includes_in_force(draft.source, end, guards), draft.path)


def _can_include(draft: Draft, header: str) -> bool:
    """Whether the file's build shows that it finds a header. A plugin's may have only the public include root."""
    root = header.removesuffix(draft.project.include_spelling(header, draft.path))
    if root in (header, folder_of(draft.path)) or "include" in root.split("/"):
        return True
    # A provider of the library itself is built with all of the library's include roots.
    if draft.path.startswith((root + "core/", root + "contrib_ops/")):
        return True

    def uses_root(step: tuple[str, Include]) -> bool:
        path, include = step
        return root + include.spelling in include.headers and root != folder_of(path)

    own = _includes_of_tables(draft, len(draft.text.data))
    # Which includes are sure takes a parse of each header, so that is asked last.
    return all(any(map(uses_root, _steps(draft, own, surely=surely))) for surely in (False, True))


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
        self._configured = posixpath.normpath(draft.config.get(VALIDATION_HEADER))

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
        """The file's own first, then the configured header's, and those that it includes."""
        return sorted(
            find_validators(self._draft),
            key=lambda item: (item.path == self._draft.path, item.path == self._configured, self.includes(item.path)),
            reverse=True,
        )

    def spelling(self, header: str) -> bytes:
        return b'"%b"' % os.fsencode(self._draft.project.include_spelling(header, self._draft.path))

    def includes(self, header: str) -> bool:
        spelling = self.spelling(header)
        return any(directive.included == spelling for directive in self._draft.text.directives)

    def can_reach(self, choice: Choice) -> bool:
        return not choice.needs_include or self.includes(choice.path) or _can_include(self._draft, choice.path)

    def for_new_check(self, table: Table) -> Choice:
        """One that a person wrote is best, and then one that takes a sentinel just if the table has one."""

        def rank(validator: Validator) -> tuple[bool, ...]:
            is_second_best = is_generated(self._draft, validator) and validator.path != self._configured
            return is_second_best, validator.takes_sentinel != table.has_sentinel

        return self._first_usable(table, sorted(self._validators, key=rank)) or self.generated

    def _first_usable(self, table: Table, validators: list[Validator]) -> Choice | None:
        for validator in filter(self._is_eligible, validators):
            if access := access_to(self._draft, validator, table):
                takes = validator.takes_sentinel
                return Choice(validator.path, validator.namespace, takes, *access, needs_two_arguments=takes)
        return None

    def is_by_hand(self, choice: Choice) -> bool:
        return any(validator.path == choice.path for validator in hand_made_validators(self._draft))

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

    def for_lost_include(self, table: Table, call: int) -> Choice | None:
        """The header that the table's check needs, if nothing above the check declares its validator."""
        draft = self._draft
        qualifier = draft.text.qualifier_before(call)
        meant = [validator for validator in self._validators if _may_mean(qualifier, validator.namespace)]
        if any(is_declared_at(draft, validator, call) for validator in meant):
            return None
        if choice := self._first_usable(table, [item for item in meant if qualifier or is_around(draft, table, item)]):
            return choice
        first = draft.source.mentions(VALIDATOR)[0]
        if not re.search(rb"static_assert[^;{}]*\Z", draft.text.code[:first]):
            return None  # the file has a validator of its own
        is_included = is_included_at(draft, VALIDATOR, call, self.spelling(self.generated.path))
        return self.generated if self.means_generated(call) and not is_included else None

    def means_generated(self, call: int) -> bool:
        return self._draft.text.qualifier_before(call).strip(b":") in (b"", b"::".join(self.generated.namespace))


def _may_mean(qualifier: bytes, namespace: tuple[bytes, ...]) -> bool:
    whole = b"::".join((b"", *filter(None, namespace), b""))
    return whole == qualifier if qualifier.startswith(b"::") else whole.endswith(b"::" + qualifier)


def is_around(draft: Draft, table: Table, validator: Choice | Validator) -> bool:
    """Whether the table will be in the validator's namespace."""
    return draft.outcomes[table].namespace[: len(validator.namespace)] == validator.namespace
