"""Checks one file together with the changed headers that it includes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from concurrent.futures import Executor
from dataclasses import dataclass, field

from kregmod.cpp.limits import Unreadable
from kregmod.verify.compilers.compiler import Compiler
from kregmod.verify.proof import FileComparison
from kregmod.verify.results import CheckOutcome
from kregmod.verify.skeleton.policies import has_other_tests
from kregmod.verify.text.versions import Side, Version
from kregmod.workspace.tree import HEADERS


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
                doubts = list(comparison.unaccounted())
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
