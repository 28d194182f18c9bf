"""Compares two versions of a file: the compiler judges what a migration may change, and all else must be equal."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import cached_property

from kregmod.cpp.conditions import Undecided, Values
from kregmod.cpp.text import Unreadable, show
from kregmod.cpp.tokens import Token
from kregmod.verify.compiler import Compiler
from kregmod.verify.results import CannotTell, CheckOutcome
from kregmod.verify.skeleton.configurations import (
    choose_configurations,
    describe,
    describe_difference,
    entries_of,
    what_it_names,
)
from kregmod.verify.skeleton.program import Program, changed_tests, has_other_tests
from kregmod.verify.skeleton.tables import require_known_entries, require_plain_surroundings
from kregmod.verify.text.doubts import (
    changed_includes,
    changed_traits,
    clashes,
    lost_declarations,
    lost_includes,
    misread_helpers,
    repeated_definitions,
    shared_inline_tables,
    unknowns,
)
from kregmod.verify.text.parts import MigratedParts, pair_usages, parts_of
from kregmod.verify.text.remainder import first_difference, remainder
from kregmod.verify.text.versions import Side, Version
from kregmod.workspace.tree import HEADERS


class FileComparison:
    def __init__(self, before: Version, after: Version) -> None:
        self.before, self.after = parts_of(before, after)
        self.usages = pair_usages(self.before.usages, self.after.usages)
        self.tests = changed_tests(self.before, self.after)

    @cached_property
    def _numbers(self) -> tuple[dict[int, int], dict[int, int]]:
        old_numbers, new_numbers = {}, {}
        for number, (old, new) in enumerate(self.usages):
            if old and new:
                old_numbers[old.span.start] = new_numbers[new.span.start] = number
        return old_numbers, new_numbers

    @cached_property
    def remainders(self) -> tuple[list[Token], list[Token]]:
        old_numbers, new_numbers = self._numbers
        return remainder(self.before, old_numbers), remainder(self.after, new_numbers)

    def other_changes(self) -> Iterator[str]:
        """The changes that no compiler's verdict covers."""
        old_numbers, new_numbers = self._numbers
        old_tokens, new_tokens = self.remainders
        if difference := first_difference(self.before, old_tokens, self.after, new_tokens):
            yield difference
            return
        yield from self._unpaired(self.before, set(old_numbers))
        yield from self._unpaired(self.after, set(new_numbers))
        for _, test in self.tests:
            if not test.is_unbroken:
                yield f"{self.after.version.place(test.start)}: other types may now reach a condition inside this test"
        yield from changed_traits(self.before, self.after, self.usages)
        yield from unknowns(self.before.version, self.after.version, self.usages)
        yield from changed_includes(self.before, self.after)
        yield from repeated_definitions(self.after)
        yield from lost_declarations(self.before.version, self.after.version)
        for parts in (self.before, self.after):
            yield from clashes(parts, parts.counterpart)
            yield from misread_helpers(parts)

    def _unpaired(self, parts: MigratedParts, paired: set[int]) -> Iterator[str]:
        for usage in parts.usages:
            if usage.span.start not in paired:
                yield f"{parts.version.place(usage.span.start)}: `{show(usage.expression)}` has no counterpart"
        if len(self.before.tests) != len(self.after.tests):
            yield "the tests of types have no counterparts"

    def start(self, compiler: Compiler, pool: Executor) -> Callable[[], CheckOutcome]:
        """Starts the compiler in each configuration. The function that it returns waits for that."""
        versions = self.before.version, self.after.version
        if plain := [*lost_includes(*versions), *shared_inline_tables(*versions)]:
            return lambda: CheckOutcome(differences=plain)
        if not self._needs_compiler():
            return CheckOutcome
        try:
            for parts in (self.before, self.after):
                require_plain_surroundings(parts.version)
                require_known_entries(parts.version)
            program = Program(self.before, self.after, self.usages, self.tests)
            runs = {}
            for values in choose_configurations(program):
                runs[describe(values)] = pool.submit(_compare, program, values, compiler)
        except (CannotTell, Undecided) as doubt:
            outcome = CheckOutcome(doubt=str(doubt))
            return lambda: outcome
        return lambda: self._collect(runs)

    def _needs_compiler(self) -> bool:
        for parts in (self.before, self.after):
            if parts.source.tables or parts.source.unread or parts.own_helpers:
                return True
        return bool(self.tests) or self.before.check_header_texts != self.after.check_header_texts

    def _collect(self, runs: dict[str, Future[list[str]]]) -> CheckOutcome:
        outcome = CheckOutcome()
        said = set()
        for configuration, run in runs.items():
            try:
                differences = run.result()
            except (CannotTell, Undecided) as doubt:
                outcome.doubt = outcome.doubt or f"with {configuration}, {doubt}"
                continue
            if not differences:
                outcome.configurations += 1
            for text in differences:
                if text not in said:
                    said.add(text)
                    outcome.differences.append(f"with {configuration}: {text}")
        outcome.doubt = outcome.doubt or self._other_entries()
        return outcome

    def _other_entries(self) -> str:
        """The configurations cover every guard only if the entries correspond one to one."""
        for old, new in self.usages:
            if new and list(map(what_it_names, entries_of(old))) != list(map(what_it_names, entries_of(new))):
                place = self.after.version.place(new.tables[0].start if new.tables else new.span.start)
                return f"{place}: the table lists other entries, or in another order, under its guards"
        return ""


def _compare(program: Program, values: Values, compiler: Compiler) -> list[str]:
    """The differences in one configuration: none only if the compiler accepts the whole comparison."""
    rejection = compiler.rejects(program.comparison(values))
    if rejection is None:
        return []
    if "kregmod_differs" not in rejection.first_error:
        broken = compiler.rejects(program.alone(program.after, values))
        if was_broken := compiler.rejects(program.alone(program.before, values)):
            raise CannotTell(f"the base's skeleton does not compile: {was_broken.first_error}")
        if broken and program.lacks_declarations():
            raise CannotTell(f"a validator or policy needs the real headers: {broken.first_error}")
        if broken:
            return [f"it no longer compiles: {broken.first_error}"]
        raise CannotTell(f"the compiler cannot compare the two versions: {rejection.first_error}")
    found = []
    for number, position in rejection.differences.items():
        found += describe_difference(program, number, position, values)
    if not found:
        raise CannotTell(f"the compiler cannot compare the two versions: {rejection.first_error}")
    return found


@dataclass
class Check:
    """The comparison of one file, under way."""

    comparison: FileComparison | None  # None if the file cannot be read
    doubts: list[str]  # that no compiler can lift
    outcome: Callable[[], CheckOutcome] = CheckOutcome
    headers: dict[str, Check] = field(default_factory=dict)


class Checker:
    def __init__(self, old: Side, new: Side, changed: Collection[str], compiler: Compiler, pool: Executor) -> None:
        self._old = old
        self._new = new
        self._changed = changed
        self._compiler = compiler
        self._pool = pool
        self._checks: dict[str, Check] = {}
        self._comparisons: dict[str, FileComparison] = {}
        self.covered: set[str] = set()  # the changed headers that some check takes into account

    def versions(self, path: str) -> tuple[Version, Version]:
        return self._old.version(path), self._new.version(path)

    def _comparison(self, path: str) -> FileComparison:
        if path not in self._comparisons:
            self._comparisons[path] = FileComparison(*self.versions(path))
        return self._comparisons[path]

    def has_subject(self, path: str) -> bool:
        """Whether the file has a table, or tests a type in another way than it did."""
        old, new = self._old.read(path) or b"", self._new.read(path) or b""
        config = self._new.tree.config
        if config.table_type.encode() in old + new:
            for version in self.versions(path):
                if version.source.tables or version.source.unread:
                    return True
        if old and not new and config.type_lookup_name in old:
            return self._had_a_chain(path)
        if not old or not new or not (self._may_test(self._old, path, old) or self._may_test(self._new, path, new)):
            return False
        comparison = self._comparison(path)
        return has_other_tests(comparison.before, comparison.after)

    def _had_a_chain(self, path: str) -> bool:
        """A file that is gone may live on under a name that git does not connect with it."""
        return any(len(test.literals) > 1 for test in self._comparison(path).before.tests)

    def _may_test(self, side: Side, path: str, data: bytes) -> bool:
        names = {side.tree.config.type_lookup_name}
        for file in (path, *side.includes.reachable(path, data)):
            names |= side.predicates(file)
        return any(name in data for name in names)

    def is_affected(self, path: str) -> bool:
        return path in self._changed or any(self._changed_includes(path))

    def start(self, path: str) -> Check:
        check = self._start_alone(path)
        if check.comparison is None:
            return check
        own_headers = _check_headers(check.comparison)
        self.covered |= own_headers
        for header in sorted(set(self._changed_headers(path)) - own_headers):
            self.covered.add(header)
            check.headers[header] = self._start_alone(header)
        for inner in list(check.headers.values()):
            for nested in _check_headers(inner.comparison):
                check.headers.pop(nested, None)
        for fragment in self._changed_includes(path):
            if not fragment.endswith(HEADERS):
                check.doubts.append(f"it includes {fragment}, which changed")
        return check

    def _start_alone(self, path: str) -> Check:
        if path not in self._checks:
            try:
                comparison = self._comparison(path)
                outcome = comparison.start(self._compiler, self._pool)
                doubts = list(comparison.other_changes())
                self._checks[path] = Check(comparison, doubts, outcome)
            except (OSError, Unreadable) as error:
                self._checks[path] = Check(None, [cause_of(error)])
        alone = self._checks[path]
        return Check(alone.comparison, list(alone.doubts), alone.outcome)

    def _changed_headers(self, path: str) -> list[str]:
        return [header for header in self._changed_includes(path) if header.endswith(HEADERS)]

    def _changed_includes(self, path: str) -> list[str]:
        old, new = self.versions(path)
        return sorted({*old.headers, *new.headers}.intersection(self._changed))


def _check_headers(comparison: FileComparison | None) -> set[str]:
    if comparison is None:
        return set()
    return comparison.before.check_header_paths | comparison.after.check_header_paths


def cause_of(error: OSError | Unreadable) -> str:
    return error.cause if isinstance(error, Unreadable) else str(error.strerror)
