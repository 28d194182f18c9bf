"""Chooses the validator for a table: one that the tree has wherever that can serve, else a generated one."""

from __future__ import annotations

import os
import posixpath
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from kregmod.cpp.conditions import can_hold, joined
from kregmod.engine.draft import Draft
from kregmod.engine.including import build_guards, is_included_at
from kregmod.kernels.model import Table
from kregmod.kernels.tables.checks import Validator, check_of
from kregmod.workspace.settings import VALIDATOR
from kregmod_codemods.shared import CXX_STANDARD
from kregmod_codemods.validate_tables.header import hand_made_validators, header_path, is_generated, needs_sentinel_form
from kregmod_codemods.validate_tables.reach import access_to, can_include, find_validators, is_declared_at
from kregmod_codemods.validate_tables.settings import VALIDATION_HEADER, VALIDATION_NAMESPACE

_LIBRARY_FOLDERS = ("core/", "contrib_ops/")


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
        forms = []
        for validator in self._validators:
            if validator.path == path:
                forms.append(validator)
        if forms:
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
