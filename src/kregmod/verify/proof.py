"""Compares two versions of a file: the compiler judges what a migration may change, and all else must be equal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from functools import cached_property

from kregmod.cpp.conditions import Undecided
from kregmod.cpp.expressions import Values
from kregmod.cpp.text import show
from kregmod.cpp.tokens import Token
from kregmod.verify.compilers.compiler import Compiler
from kregmod.verify.results import CannotTell, CheckOutcome
from kregmod.verify.skeleton.configurations import choose_configurations, describe, entries_of, what_it_names
from kregmod.verify.skeleton.limits import require_known_entries, require_plain_surroundings
from kregmod.verify.skeleton.policies import changed_tests
from kregmod.verify.skeleton.program import Program
from kregmod.verify.skeleton.wording import describe_difference
from kregmod.verify.text.account import Account, accounts
from kregmod.verify.text.includes import changed_includes, lost_includes
from kregmod.verify.text.names import (
    clashes,
    lost_declarations,
    misread_helpers,
    repeated_definitions,
)
from kregmod.verify.text.probes import pair_probes
from kregmod.verify.text.remainder import first_difference, remainder
from kregmod.verify.text.traits import changed_traits
from kregmod.verify.text.unknowns import shared_inline_tables, unknowns
from kregmod.verify.text.versions import Version


class FileComparison:
    def __init__(self, before: Version, after: Version) -> None:
        self.before, self.after = accounts(before, after)
        self.probes = pair_probes(self.before.probes, self.after.probes)
        self.tests = changed_tests(self.before, self.after)

    @cached_property
    def _numbers(self) -> tuple[dict[int, int], dict[int, int]]:
        old_numbers, new_numbers = {}, {}
        for number, (old, new) in enumerate(self.probes):
            if old and new:
                old_numbers[old.span.start] = new_numbers[new.span.start] = number
        return old_numbers, new_numbers

    @cached_property
    def remainders(self) -> tuple[list[Token], list[Token]]:
        old_numbers, new_numbers = self._numbers
        return remainder(self.before, old_numbers), remainder(self.after, new_numbers)

    def unaccounted(self) -> Iterator[str]:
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
        yield from changed_traits(self.before, self.after, self.probes)
        yield from unknowns(self.before.version, self.after.version, self.probes)
        yield from changed_includes(self.before, self.after)
        yield from repeated_definitions(self.after)
        yield from lost_declarations(self.before.version, self.after.version)
        for account in (self.before, self.after):
            yield from clashes(account, account.counterpart)
            yield from misread_helpers(account)

    def _unpaired(self, account: Account, paired: set[int]) -> Iterator[str]:
        for probe in account.probes:
            if probe.span.start not in paired:
                yield f"{account.version.place(probe.span.start)}: `{show(probe.expression)}` has no counterpart"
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
            for account in (self.before, self.after):
                require_plain_surroundings(account.version)
                require_known_entries(account.version)
            program = Program(self.before, self.after, self.probes, self.tests)
            runs = {}
            for values in choose_configurations(program):
                runs[describe(values)] = pool.submit(_compare, program, values, compiler)
        except (CannotTell, Undecided) as doubt:
            outcome = CheckOutcome(doubt=str(doubt))
            return lambda: outcome
        return lambda: self._collect(runs)

    def _needs_compiler(self) -> bool:
        for account in (self.before, self.after):
            if account.source.tables or account.source.unread or account.own_helpers:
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
        for old, new in self.probes:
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
