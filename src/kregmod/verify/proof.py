"""Compares two versions of a file: the compiler judges what a migration may change, and all else must be equal."""

from collections.abc import Iterable, Set
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

from kregmod.cpp.conditions import Undecided, Values
from kregmod.cpp.text import Unreadable, cause_of
from kregmod.verify.compiler import Compiler
from kregmod.verify.parts import Side
from kregmod.verify.remainder import doubts
from kregmod.verify.results import CannotTell, FileResult
from kregmod.verify.skeleton.configurations import (
    choose_configurations,
    describe,
    describe_difference,
)
from kregmod.verify.skeleton.program import Program
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import HEADERS
from kregmod.workspace.workers import counted


@dataclass
class Check:
    """The comparison of one file, under way."""

    doubts: list[str]  # that no compiler can lift
    policies: int = 0  # the tests of a type that it compares
    helper_headers: Set[str] = frozenset()  # those that it judges too
    runs: dict[str, Future[list[str]]] = field(default_factory=dict)  # the differences, by configuration

    def add_to(self, result: FileResult, context: str = "") -> int:
        """Waits for the compiler, and returns the number of configurations in which the versions agree."""
        for doubt in self.doubts:
            result.add("unknown", doubt, context)
        agreeing = 0
        for configuration, run in self.runs.items():
            try:
                agreeing += not run.result()
                for difference in run.result():
                    result.add("differs", difference, f"{context}with {configuration}: ")
            except (CannotTell, Undecided) as doubt:
                result.add("unknown", str(doubt), f"{context}with {configuration}, ")
        return agreeing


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
        return [describe_difference(program, *place, values) for place in rejection.differences.items()]
    raise CannotTell(f"the compiler cannot compare the two versions: {rejection.first_error}")


@dataclass
class Checker:
    side: Side  # the current one
    changed: Set[str]
    compiler: Compiler
    pool: Executor
    covered: set[str] = field(default_factory=set)  # the changed headers that some check takes into account

    def results(self, paths: Iterable[str]) -> dict[str, FileResult]:
        """Of those files that have a table, or test a type in another way than they did."""
        results = {}
        started = {}
        for path in paths:
            try:
                if self._has_subject(path):
                    version = self.side.version(path)
                    entries = sum(entry.kind != "sentinel" for entry in version.entries)
                    removed = version.counterpart.text.data.count(b"\n") - version.text.data.count(b"\n")
                    results[path] = FileResult(path, "unchanged", len(version.source.tables), entries, removed)
                    headers = self.changed & {*version.surroundings.headers, *version.counterpart.surroundings.headers}
                    if headers or path in self.changed:
                        started[path] = self._start_with_headers(path, headers)
            except (OSError, Unreadable) as error:
                results[path] = FileResult(path)
                results[path].add("unknown" if path in self.changed else "unchanged", cause_of(error))
        for path, checks in counted("compiling", started.items(), len(started)):
            _judge(results[path], checks)
        return results

    def _has_subject(self, path: str) -> bool:
        sides = self.side.other, self.side
        old, new = (side.data(path) for side in sides)
        config = self.side.tree.config
        if config.table_type.encode() in old + new and any(side.version(path).has_tables for side in sides):
            return True
        if not new and config.type_lookup_name in old:
            # A file that is gone may live on under a name that git does not connect with it.
            return any(len(test.literals) > 1 for test in self.side.other.version(path).tests)
        if not (old and new and any(side.may_test_a_type(path) for side in sides)):
            return False
        return self.side.other.version(path).type_tests != self.side.version(path).type_tests

    def _start_with_headers(self, path: str, headers: Set[str]) -> dict[str, Check]:
        """The checks of a file and of its changed headers, but for those that hold only helpers."""
        checks = {path: self._start(path)}
        for header in sorted(headers - checks[path].helper_headers):
            checks[header] = (
                self._start(header) if header.endswith(HEADERS) else Check(["it changed, and is no header"])
            )
        self.covered |= headers
        judged = {header for check in checks.values() for header in check.helper_headers} - {path}
        return {name: check for name, check in checks.items() if name not in judged}

    @remembered
    def _start(self, path: str) -> Check:
        """Starts the compiler in each configuration."""
        check = Check([])
        try:
            after = self.side.version(path)
            before = after.counterpart
            check = Check(
                list(doubts(before, after)), len(after.changed_tests), before.helper_paths | after.helper_paths
            )
            if check.policies or any(item.has_tables or any(item.changed_helpers.values()) for item in (before, after)):
                program = Program(before, after)
                for values in choose_configurations(program):
                    check.runs[describe(values)] = self.pool.submit(_compare, program, values, self.compiler)
        except (CannotTell, Undecided, OSError, Unreadable) as error:
            check.doubts.append(cause_of(error))
        return check


def _judge(result: FileResult, checks: dict[str, Check]) -> None:
    own = checks.pop(result.path)
    result.status, result.policies = "proved", own.policies
    result.configurations = own.add_to(result)
    if result.configurations:
        result.methods.append("skeleton")
    elif not result.reasons:
        result.add("unknown", "nothing in it was compiled")
    for path, check in checks.items():  # what is wrong with a header is wrong with the file that includes it
        check.add_to(result, f"it includes {path}: ")
