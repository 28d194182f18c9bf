"""Compares two versions of a file: the compiler judges what a migration may change, and all else must be equal."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, Future
from typing import NamedTuple

from kregmod.cpp.conditions import Undecided, Values
from kregmod.cpp.text import Unreadable, show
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
from kregmod.verify.skeleton.tables import require_skeleton
from kregmod.verify.text.doubts import doubts
from kregmod.verify.text.parts import pair_usages, parts_of
from kregmod.verify.text.remainder import first_difference, remainder
from kregmod.verify.text.versions import Side, Version
from kregmod.workspace.tree import HEADERS


class FileComparison:
    def __init__(self, before: Version, after: Version) -> None:
        self.before, self.after = parts_of(before, after)
        self.usages = pair_usages(self.before.usages, self.after.usages)
        self.tests = changed_tests(self.before, self.after)

    @property
    def build_suffices(self) -> bool:
        """A build asserts what is in the tables that kregmod can read, and nothing about a policy."""
        return not (self.tests or self.before.source.unread or self.after.source.unread)

    def other_changes(self) -> Iterator[str]:
        """The changes that no compiler's verdict covers."""
        pairs = [(old, new) for old, new in self.usages if old and new]
        old_numbers = {old.span.start: number for number, (old, _) in enumerate(pairs)}
        new_numbers = {new.span.start: number for number, (_, new) in enumerate(pairs)}
        old_tokens, new_tokens = remainder(self.before, old_numbers), remainder(self.after, new_numbers)
        if difference := first_difference(self.before, old_tokens, self.after, new_tokens):
            yield difference
            return
        for parts, numbers in ((self.before, old_numbers), (self.after, new_numbers)):
            for usage in parts.usages:
                if usage.span.start not in numbers:
                    yield f"{parts.version.place(usage.span.start)}: `{show(usage.expression)}` has no counterpart"
        for _, test in self.tests:
            if not test.is_unbroken:
                yield f"{self.after.version.place(test.start)}: other types may now reach a condition inside this test"
        yield from doubts(self.before, self.after, self.usages)

    def start(self, compiler: Compiler, pool: Executor) -> Callable[[], CheckOutcome]:
        """Starts the compiler in each configuration. The function that it returns waits for that."""
        if not self._needs_compiler():
            return CheckOutcome
        try:
            require_skeleton(self.before.version)
            require_skeleton(self.after.version)
            program = Program(self.before, self.after, self.usages, self.tests)
            runs = {}
            for values in choose_configurations(program):
                runs[describe(values)] = pool.submit(_compare, program, values, compiler)
        except (CannotTell, Undecided) as doubt:
            outcome = CheckOutcome(doubts=[str(doubt)])
            return lambda: outcome
        return lambda: self._collect(runs)

    def _needs_compiler(self) -> bool:
        for parts in (self.before, self.after):
            if parts.source.tables or parts.source.unread or any(parts.changed_helpers().values()):
                return True
        return bool(self.tests)

    def _collect(self, runs: dict[str, Future[list[str]]]) -> CheckOutcome:
        outcome = CheckOutcome()
        said = set()
        for configuration, run in runs.items():
            try:
                differences = run.result()
            except (CannotTell, Undecided) as doubt:
                outcome.doubts = outcome.doubts or [f"with {configuration}, {doubt}"]
                continue
            if not differences:
                outcome.configurations += 1
            for text in differences:
                if text not in said:
                    said.add(text)
                    outcome.differences.append(f"with {configuration}: {text}")
        # The configurations cover every guard only if the entries correspond one to one.
        for old, new in self.usages:
            if new and list(map(what_it_names, entries_of(old))) != list(map(what_it_names, entries_of(new))):
                place = self.after.version.place(new.tables[0].start if new.tables else new.span.start)
                outcome.doubts.append(f"{place}: the table lists other entries, or in another order, under its guards")
        return outcome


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
    elif rejection.differences:
        places = rejection.differences.items()
        return [text for number, position in places for text in describe_difference(program, number, position, values)]
    raise CannotTell(f"the compiler cannot compare the two versions: {rejection.first_error}")


class Check(NamedTuple):
    """The comparison of one file, under way."""

    comparison: FileComparison | None  # None if the file cannot be read
    doubts: list[str]  # that no compiler can lift
    outcome: Callable[[], CheckOutcome] = CheckOutcome


Checks = dict[str, Check]  # of a file and of its changed headers, by their paths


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
            # A file that is gone may live on under a name that git does not connect with it.
            return any(len(test.literals) > 1 for test in self._comparison(path).before.tests)
        if not old or not new or not (self._may_test(self._old, path, old) or self._may_test(self._new, path, new)):
            return False
        comparison = self._comparison(path)
        return has_other_tests(comparison.before, comparison.after)

    def _may_test(self, side: Side, path: str, data: bytes) -> bool:
        names = {side.tree.config.type_lookup_name}
        for file in (path, *side.includes.reachable(path, data)):
            names |= side.predicates(file)
        return any(name in data for name in names)

    def changed_includes(self, path: str) -> list[str]:
        old, new = self.versions(path)
        return sorted({*old.headers, *new.headers}.intersection(self._changed))

    def start(self, path: str) -> Checks:
        """The checks of a file and of the changed headers that it includes, but for those that hold only helpers."""
        checks = {path: self._start_alone(path)}
        headers = self.changed_includes(path)
        self.covered.update(header for header in headers if header.endswith(HEADERS))
        for header in headers:
            if not header.endswith(HEADERS):
                checks[header] = Check(None, ["it changed, and is no header"])
            elif header not in _helper_headers(checks[path]):
                checks[header] = self._start_alone(header)
        judged = set().union(*map(_helper_headers, checks.values())) - {path}
        return {name: check for name, check in checks.items() if name not in judged}

    def _start_alone(self, path: str) -> Check:
        if path not in self._checks:
            try:
                comparison = self._comparison(path)
                outcome = comparison.start(self._compiler, self._pool)
                self._checks[path] = Check(comparison, list(comparison.other_changes()), outcome)
            except (OSError, Unreadable) as error:
                self._checks[path] = Check(None, [cause_of(error)])
        return self._checks[path]


def _helper_headers(check: Check) -> set[str]:
    comparison = check.comparison
    return comparison.before.helper_header_paths | comparison.after.helper_header_paths if comparison else set()


def cause_of(error: OSError | Unreadable) -> str:
    return error.cause if isinstance(error, Unreadable) else str(error.strerror)
