"""Compares two versions of a file: the compiler judges what a migration may change, and all else must be equal."""

from collections.abc import Collection, Iterator, Set
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

from kregmod.cpp.conditions import Undecided, Values
from kregmod.cpp.text import Unreadable, show
from kregmod.verify.compiler import Compiler
from kregmod.verify.parts import MigratedParts, Side, Version, pair_usages
from kregmod.verify.remainder import doubts, first_difference, remainder
from kregmod.verify.results import CannotTell, CheckOutcome
from kregmod.verify.skeleton.configurations import (
    choose_configurations,
    describe,
    describe_difference,
)
from kregmod.verify.skeleton.program import Program, changed_tests
from kregmod.verify.skeleton.tables import require_skeleton
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import HEADERS


@dataclass
class Check:
    """The comparison of one file, under way."""

    doubts: list[str]  # that no compiler can lift
    policies: int = 0  # the tests of a type that it compares
    helper_headers: Set[str] = frozenset()  # those that it judges too
    runs: dict[str, Future[list[str]]] = field(default_factory=dict)  # the differences, by configuration

    def outcome(self) -> CheckOutcome:
        """Waits for the compiler. Each difference and doubt is told for the first configuration that has it."""
        agreeing = 0
        differences: dict[str, str] = {}
        unanswered = []
        for configuration, run in self.runs.items():
            try:
                agreeing += not run.result()
                for text in run.result():
                    differences.setdefault(text, f"with {configuration}: {text}")
            except (CannotTell, Undecided) as doubt:
                unanswered.append(f"with {configuration}, {doubt}")
        return CheckOutcome(agreeing, list(differences.values()), self.doubts + unanswered[:1])


class FileComparison:
    def __init__(self, before: Version, after: Version) -> None:
        self.before, self.after = MigratedParts(before, is_current=False), MigratedParts(after, is_current=True)
        self.before.counterpart, self.after.counterpart = self.after, self.before
        self.usages = pair_usages(self.before.usages, self.after.usages)
        self.tests = changed_tests(self.before, self.after)

    def other_changes(self) -> Iterator[str]:
        """The changes that no compiler's verdict covers."""
        if not (self.before.source.text.data and self.after.source.text.data):
            yield "only one version has this file; if it has a new name, commit a rename by itself"
        old_numbers = {old.span.start: number for number, (old, _) in enumerate(self.usages)}
        new_numbers = {new.span.start: number for number, (_, new) in enumerate(self.usages)}
        old_tokens, new_tokens = remainder(self.before, old_numbers), remainder(self.after, new_numbers)
        if difference := first_difference(self.before, old_tokens, self.after, new_tokens):
            yield difference
            return
        for parts, numbers in ((self.before, old_numbers), (self.after, new_numbers)):
            for usage in parts.usages:
                if usage.span.start not in numbers:
                    yield f"{parts.version.place(usage.span.start)}: `{show(usage.expression)}` has no counterpart"
        # The configurations cover every guard only if the entries correspond one to one.
        for old, new in self.usages:
            if old.kernels != new.kernels:
                place = self.after.version.place(new.span.start)
                yield f"{place}: this table lists other entries, or in another order, under its guards"
        for _, test in self.tests:
            if not test.is_unbroken:
                yield f"{self.after.version.place(test.start)}: other types may now reach a condition inside this test"
        yield from doubts(self.before, self.after, self.usages)

    def start(self, compiler: Compiler, pool: Executor) -> Check:
        """Starts the compiler in each configuration."""
        check = Check(
            list(self.other_changes()),
            len(self.tests),
            self.before.helper_header_paths | self.after.helper_header_paths,
        )
        sides = self.before, self.after
        if self.tests or any(
            parts.source.tables or parts.source.unread or any(parts.changed_helpers().values()) for parts in sides
        ):
            try:
                for parts in sides:
                    require_skeleton(parts.version)
                program = Program(*sides, self.usages, self.tests)
                for values in choose_configurations(program):
                    check.runs[describe(values)] = pool.submit(_compare, program, values, compiler)
            except (CannotTell, Undecided) as doubt:
                check.doubts.append(str(doubt))
        return check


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


Checks = dict[str, Check]  # of a file and of its changed headers, by their paths


class Checker:
    def __init__(self, old: Side, new: Side, changed: Collection[str], compiler: Compiler, pool: Executor) -> None:
        self._old = old
        self._new = new
        self._changed = changed
        self._compiler = compiler
        self._pool = pool
        self.covered: set[str] = set()  # the changed headers that some check takes into account

    def versions(self, path: str) -> tuple[Version, Version]:
        return self._old.version(path), self._new.version(path)

    @remembered
    def _comparison(self, path: str) -> FileComparison:
        return FileComparison(*self.versions(path))

    def has_subject(self, path: str) -> bool:
        """Whether the file has a table, or tests a type in another way than it did."""
        old, new = self._old.read(path) or b"", self._new.read(path) or b""
        config = self._new.tree.config
        if config.table_type.encode() in old + new and any(
            item.source.tables or item.source.unread for item in self.versions(path)
        ):
            return True
        if old and not new and config.type_lookup_name in old:
            # A file that is gone may live on under a name that git does not connect with it.
            return any(len(test.literals) > 1 for test in self._comparison(path).before.tests)
        if not old or not new or not (self._may_test(self._old, path, old) or self._may_test(self._new, path, new)):
            return False
        comparison = self._comparison(path)
        return comparison.before.type_tests != comparison.after.type_tests

    def _may_test(self, side: Side, path: str, data: bytes) -> bool:
        names = {side.tree.config.type_lookup_name}
        for file in (path, *side.includes.reachable(path, data)):
            names |= side.predicates(file)
        return any(name in data for name in names)

    def changed_includes(self, path: str) -> list[str]:
        old, new = self.versions(path)
        return sorted({*old.surroundings.headers, *new.surroundings.headers}.intersection(self._changed))

    def start(self, path: str) -> Checks:
        """The checks of a file and of the changed headers that it includes, but for those that hold only helpers."""
        checks = {path: self._start_alone(path)}
        for header in self.changed_includes(path):
            if not header.endswith(HEADERS):
                checks[header] = Check(["it changed, and is no header"])
                continue
            self.covered.add(header)
            if header not in checks[path].helper_headers:
                checks[header] = self._start_alone(header)
        judged = {header for check in checks.values() for header in check.helper_headers} - {path}
        return {name: check for name, check in checks.items() if name not in judged}

    @remembered
    def _start_alone(self, path: str) -> Check:
        try:
            return self._comparison(path).start(self._compiler, self._pool)
        except (OSError, Unreadable) as error:
            return Check([cause_of(error)])


def cause_of(error: OSError | Unreadable) -> str:
    return error.cause if isinstance(error, Unreadable) else str(error.strerror)
