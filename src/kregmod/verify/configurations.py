"""Chooses the macro configurations in which to compare two versions of a file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.conditions import IDENTIFIER, Values, all_of, any_of, may_hold, satisfy, without_calls
from kregmod.cpp.preprocessor import Guards, covers
from kregmod.kernels.model import Entry, Kernel
from kregmod.verify.account import Account
from kregmod.verify.pieces import describes_compiler
from kregmod.verify.plain_functions import function_named
from kregmod.verify.probes import Probe
from kregmod.verify.program import Program


class _Mention(NamedTuple):
    """An entry, or other code that names a kernel."""

    kernel: Kernel
    offset: int
    guards: Guards
    declares: bool  # if no declaration is found


def describe(values: Values) -> str:
    settings = []
    for name, value in sorted(values.items()):
        if value is not None:
            settings.append(f"-D{name}" if value == 1 else f"-D{name}={value}")
    return " ".join(settings) or "no macro defined"


def holds(guards: Guards, values: Values) -> bool:
    condition = all_of(guards)
    undefined = dict.fromkeys(IDENTIFIER.findall(without_calls(condition)))
    return not guards or satisfy(condition, {**undefined, **values}) is not None


def entries_of(probe: Probe | None) -> list[Entry]:
    found: list[Entry] = []
    for table in probe.tables if probe else ():
        found += table.entries
    return found


def what_it_names(entry: Entry) -> object:
    return entry.kernel.key if entry.kernel else (entry.kind, function_named(entry))


def choose_configurations(program: Program) -> list[Values]:
    """A few configurations, among which each goal holds at least once."""
    # The base is no program where it names a class and has no declaration of it.
    broken = {condition for condition in _undeclared(program.before) if may_hold(condition)}
    buildable = " && ".join(f"!({condition})" for condition in sorted(broken)) or "1"
    chosen: list[Values] = [satisfy(buildable) or {}]
    for goal in dict.fromkeys(_goals(program)):
        for index, values in enumerate([*chosen, {}]):
            extended = satisfy(f"({goal}) && ({buildable})", values)
            if extended is not None:
                chosen[index : index + 1] = [extended]
                break
    return chosen


def _goals(program: Program) -> Iterator[str]:
    stacks = sorted({*_stacks(program.before), *_stacks(program.after), *_probe_stacks(program)} - {()})
    for guards in stacks:
        yield all_of(guards)
    for guards in stacks:
        for depth, guard in enumerate(guards):
            yield f"{all_of(guards[:depth])} && !({guard})"
    for old, new in program.probes:
        if old and new:
            for goal in _where_entries_differ(entries_of(old), entries_of(new)):
                yield f"{all_of(new.guards)} && {goal}"
    yield from _undeclared(program.after)
    for account in (program.before, program.after):
        yield from _where_lookup_varies(account)
        yield from _where_helpers_vary(program, account)


def _stacks(account: Account) -> Iterator[Guards]:
    source = account.source
    for table in source.tables:
        yield from {table.guards, *(entry.guards for entry in table.entries)}
    if source.tables:
        yield from (reference.guards for reference in source.references)
        yield from (macro.guards for macro in source.macros.own)


def _probe_stacks(program: Program) -> Iterator[Guards]:
    """An entry shows only where its table is used, too."""
    for pair in program.probes:
        for probe in filter(None, pair):
            yield probe.guards
            for guards in {entry.guards for entry in entries_of(probe)}:
                yield tuple(dict.fromkeys(guards + probe.guards))


def _where_entries_differ(old: list[Entry], new: list[Entry]) -> Iterator[str]:
    """On and off is not enough where guards changed: `A` and `B` agree when both are on, and when both are off."""
    if list(map(what_it_names, old)) == list(map(what_it_names, new)):
        for was, now in zip(old, new, strict=True):
            if was.guards != now.guards:
                yield f"!({all_of(was.guards)}) != !({all_of(now.guards)})"
        return
    for was, now in zip(old, new, strict=False):
        if what_it_names(was) != what_it_names(now):  # another order shows only where both entries are on
            yield all_of(was.guards + now.guards)
            return


def _mentions(account: Account) -> Iterator[_Mention]:
    for table in account.source.tables:
        for entry in table.entries:
            if entry.kernel:
                yield _Mention(entry.kernel, entry.start, entry.guards, bool(entry.keyword) and not table.function)
    for reference in account.source.references if account.source.tables else ():
        if reference.kernel and reference.role == "use":
            yield _Mention(reference.kernel, reference.start, reference.guards, False)


def _undeclared(account: Account) -> Iterator[str]:
    """Where a kernel is named while all of its declarations are off."""
    for mention in _mentions(account):
        places = account.version.lookup.declared.get(mention.kernel.key, [])
        stacks = [place.guards for place in places if place.offset < mention.offset]
        if stacks and not mention.declares and not any(covers(guards, mention.guards) for guards in stacks):
            yield f"{all_of(mention.guards)} && !({any_of(stacks)})"


def _where_lookup_varies(account: Account) -> Iterator[str]:
    for mention in _mentions(account):
        places = account.version.lookup.declared.get(mention.kernel.key, [])
        if len({place.namespace for place in places}) > 1:
            for place in places:
                yield f"{all_of(mention.guards)} && ({all_of(place.guards)})"
                yield f"{all_of(mention.guards)} && !({all_of(place.guards)})"


def _where_helpers_vary(program: Program, account: Account) -> Iterator[str]:
    """Each assertion and type test, with each condition on and off that guards a helper or its #include."""
    guards_at = account.source.preprocessor.guards_at
    callers = {guards_at(span.start) for span in account.assertions}
    callers.update(guards_at(test.offset) for test in account.tests if program.tests)
    stacks = {()} | {guards_at(directive.start) for directive in account.check_headers}
    for file, items in program.helpers[account].items():
        own = {macro.name.decode() for macro in file.source.macros.own}
        offsets = [macro.span.start for macro in file.source.macros.own]
        for item in items:
            offsets += [token.offset for token in item.tokens]
        for guards in {file.source.preprocessor.guards_at(offset) for offset in offsets}:
            stacks.add(tuple(guard for guard in guards if _is_a_setting(guard, own)))
        for include in account.version.includes:
            if file.path in include.headers:
                stacks.add(guards_at(include.directive.start))
    for caller in sorted(callers or {()}):
        for guards in sorted(stacks):
            yield f"{all_of(caller)} && {all_of(guards)}"
            yield f"{all_of(caller)} && !({all_of(guards)})"


def _is_a_setting(guard: str, own: set[str]) -> bool:
    return any(name not in own and not describes_compiler(name) for name in IDENTIFIER.findall(without_calls(guard)))
