"""Chooses the macro configurations in which to compare two versions of a file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, all_of, any_of, covers, differ, macros_tested, may_hold, satisfy
from kregmod.cpp.expressions import UNKNOWN, Values, shown_test
from kregmod.kernels.model import Entry, Kernel
from kregmod.verify.skeleton.limits import guard_stacks
from kregmod.verify.skeleton.pieces import describes_compiler
from kregmod.verify.skeleton.program import Program
from kregmod.verify.text.account import Account
from kregmod.verify.text.items import Item
from kregmod.verify.text.probes import Probe
from kregmod.verify.text.versions import Version


class _Named(NamedTuple):
    """An entry, or other code that names a kernel."""

    kernel: Kernel
    offset: int
    guards: Guards
    declares: bool  # if no declaration is found


def describe(values: Values) -> str:
    settings = []
    for name, value in sorted(values.items()):
        if value is not None and name.startswith(UNKNOWN):
            settings.append(f"`{shown_test(name)}` true")
        elif value is not None:
            settings.append(f"-D{name}" if value == 1 else f"-D{name}={value}")
    return " ".join(settings) or "no macro defined"


def holds(guards: Guards, values: Values) -> bool:
    condition = all_of(guards)
    undefined = dict.fromkeys(macros_tested(condition))
    return not guards or satisfy(condition, {**undefined, **values}) is not None


def entries_of(probe: Probe | None) -> list[Entry]:
    found: list[Entry] = []
    for table in probe.tables if probe else ():
        found += table.entries
    return found


def guards_of(entries: list[Entry]) -> set[Guards]:
    return {entry.guards for entry in entries}


def what_it_names(entry: Entry) -> object:
    return entry.kernel.key if entry.kernel else entry.kind


def choose_configurations(program: Program) -> list[Values]:
    """A few configurations, among which each goal holds at least once."""
    # The base is no program where it names a class and has no declaration of it.
    conditions = []
    for broken in sorted(set(_undeclared(program.before))):
        if may_hold(broken):
            conditions.append(f"!({broken})")
    buildable = " && ".join(conditions) or "1"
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
        yield from guard_stacks(table)
    if source.tables:
        for reference in source.references:
            yield reference.guards
        for macro in source.macros.own:
            yield macro.guards


def _probe_stacks(program: Program) -> Iterator[Guards]:
    """An entry shows only where its table is used, too."""
    for pair in program.probes:
        for probe in filter(None, pair):
            yield probe.guards
            for guards in guards_of(entries_of(probe)):
                yield tuple(dict.fromkeys(guards + probe.guards))


def _where_entries_differ(old: list[Entry], new: list[Entry]) -> Iterator[str]:
    """On and off is not enough where guards changed: `A` and `B` agree when both are on, and when both are off."""
    if list(map(what_it_names, old)) == list(map(what_it_names, new)):
        for was, now in zip(old, new, strict=True):
            if was.guards != now.guards:
                yield differ(all_of(was.guards), all_of(now.guards))
        return
    for was, now in zip(old, new, strict=False):
        if what_it_names(was) != what_it_names(now):  # another order shows only where both entries are on
            yield all_of(was.guards + now.guards)
            return


def _mentions(account: Account) -> Iterator[_Named]:
    for table in account.source.tables:
        for entry in table.entries:
            if entry.kernel:
                yield _Named(entry.kernel, entry.start, entry.guards, bool(entry.keyword) and not table.function)
    for reference in account.source.references if account.source.tables else ():
        if reference.kernel and reference.role == "use":
            yield _Named(reference.kernel, reference.start, reference.guards, False)


def _undeclared(account: Account) -> Iterator[str]:
    """Where a kernel is named while all of its declarations are off."""
    for mention in _mentions(account):
        stacks = []
        is_declared = mention.declares
        for place in account.version.lookup.declared.get(mention.kernel.key, []):
            if place.offset < mention.offset:
                stacks.append(place.guards)
                is_declared = is_declared or covers(place.guards, mention.guards)
        if stacks and not is_declared:
            yield f"{all_of(mention.guards)} && !({any_of(stacks)})"


def _where_lookup_varies(account: Account) -> Iterator[str]:
    for mention in _mentions(account):
        places = account.version.lookup.declared.get(mention.kernel.key, [])
        homes = {place.namespace for place in places}
        if len(homes) > 1:
            for place in places:
                yield f"{all_of(mention.guards)} && ({all_of(place.guards)})"
                yield f"{all_of(mention.guards)} && !({all_of(place.guards)})"


def _where_helpers_vary(program: Program, account: Account) -> Iterator[str]:
    """Each assertion and type test, with each condition on and off that guards a helper or its #include."""
    guards_at = account.source.guards_at
    callers = set()
    for span in account.assertions:
        callers.add(guards_at(span.start))
    for test in account.tests if program.tests else ():
        callers.add(guards_at(test.start))
    stacks: set[Guards] = {()}
    for directive in account.check_headers:
        stacks.add(guards_at(directive.start))
    for file, items in program.helpers[account].items():
        stacks |= _helper_stacks(account.version, file, items)
    for caller in sorted(callers or {()}):
        for guards in sorted(stacks):
            yield f"{all_of(caller)} && {all_of(guards)}"
            yield f"{all_of(caller)} && !({all_of(guards)})"


def _helper_stacks(includer: Version, file: Version, items: list[Item]) -> set[Guards]:
    """The guards of a file's #include, and the settings around its macros and helpers."""
    written = set()
    for macro in file.source.macros.own:
        written.add(file.source.guards_at(macro.span.start))
    for item in items:
        for token in item.tokens:
            written.add(file.source.guards_at(token.offset))
    stacks = set()
    for guards in written:
        stacks.add(tuple(filter(partial(_is_a_setting, file), guards)))
    for include in includer.includes:
        if file.path in include.headers:
            stacks.add(includer.source.guards_at(include.directive.start))
    return stacks


def _is_a_setting(file: Version, guard: str) -> bool:
    """Whether it tests a macro that a build may set."""
    return any(name.encode() not in file.macro_names and not describes_compiler(name) for name in macros_tested(guard))
