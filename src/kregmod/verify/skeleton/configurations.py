"""Chooses the macro configurations in which to compare two versions, and words what differs in one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kregmod.cpp.conditions import (
    UNKNOWN,
    Guards,
    Values,
    all_of,
    any_of,
    covers,
    differ,
    macros_tested,
    may_hold,
    satisfy,
    shown_test,
)
from kregmod.cpp.outline import show_namespace
from kregmod.cpp.text import show
from kregmod.kernels.model import Entry, Kernel
from kregmod.verify.skeleton.program import Program
from kregmod.verify.skeleton.tables import describes_compiler, guard_stacks
from kregmod.verify.text.parts import MigratedParts, Usage
from kregmod.verify.text.versions import Item, Version

_NAMES_SHOWN = 8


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


def entries_of(usage: Usage | None) -> list[Entry]:
    found: list[Entry] = []
    for table in usage.tables if usage else ():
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
    stacks = sorted({*_stacks(program.before), *_stacks(program.after), *_usage_stacks(program)} - {()})
    for guards in stacks:
        yield all_of(guards)
    for guards in stacks:
        for depth, guard in enumerate(guards):
            yield f"{all_of(guards[:depth])} && !({guard})"
    for old, new in program.usages:
        if old and new:
            for goal in _where_entries_differ(entries_of(old), entries_of(new)):
                yield f"{all_of(new.guards)} && {goal}"
    yield from _undeclared(program.after)
    for parts in (program.before, program.after):
        yield from _where_lookup_varies(parts)
        yield from _where_helpers_vary(program, parts)


def _stacks(parts: MigratedParts) -> Iterator[Guards]:
    source = parts.source
    for table in source.tables:
        yield from guard_stacks(table)
    if source.tables:
        for reference in source.references:
            yield reference.guards
        for macro in source.macros.own:
            yield macro.guards


def _usage_stacks(program: Program) -> Iterator[Guards]:
    """An entry shows only where its table is used, too."""
    for pair in program.usages:
        for usage in filter(None, pair):
            yield usage.guards
            for guards in guards_of(entries_of(usage)):
                yield tuple(dict.fromkeys(guards + usage.guards))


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


def _mentions(parts: MigratedParts) -> Iterator[_Named]:
    for table in parts.source.tables:
        for entry in table.entries:
            if entry.kernel:
                yield _Named(entry.kernel, entry.start, entry.guards, bool(entry.keyword) and not table.function)
    for reference in parts.source.references if parts.source.tables else ():
        if reference.kernel and reference.role == "use":
            yield _Named(reference.kernel, reference.start, reference.guards, False)


def _undeclared(parts: MigratedParts) -> Iterator[str]:
    """Where a kernel is named while all of its declarations are off."""
    for mention in _mentions(parts):
        stacks = []
        is_declared = mention.declares
        for place in parts.version.lookup.declared.get(mention.kernel.key, []):
            if place.offset < mention.offset:
                stacks.append(place.guards)
                is_declared = is_declared or covers(place.guards, mention.guards)
        if stacks and not is_declared:
            yield f"{all_of(mention.guards)} && !({any_of(stacks)})"


def _where_lookup_varies(parts: MigratedParts) -> Iterator[str]:
    for mention in _mentions(parts):
        places = parts.version.lookup.declared.get(mention.kernel.key, [])
        homes = {place.namespace for place in places}
        if len(homes) > 1:
            for place in places:
                yield f"{all_of(mention.guards)} && ({all_of(place.guards)})"
                yield f"{all_of(mention.guards)} && !({all_of(place.guards)})"


def _where_helpers_vary(program: Program, parts: MigratedParts) -> Iterator[str]:
    """Each assertion and type test, with each condition on and off that guards a helper or its #include."""
    guards_at = parts.source.guards_at
    callers = set()
    for span in parts.assertions:
        callers.add(guards_at(span.start))
    for test in parts.tests if program.tests else ():
        callers.add(guards_at(test.start))
    stacks: set[Guards] = {()}
    for directive in parts.check_headers:
        stacks.add(guards_at(directive.start))
    for file, items in program.helpers[parts].items():
        stacks |= _helper_stacks(parts.version, file, items)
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


def entry_name(entry: Entry) -> str:
    """`Abs<float> 13+`, or `Abs 6-12`, with the domain if that is not ONNX's."""
    if entry.kernel is None:
        return {"sentinel": "the sentinel", "null": "a null entry"}.get(entry.kind, show(entry.spelling))
    arguments = show(entry.kernel.arguments).split(",")
    numbers = []
    for index, argument in enumerate(arguments):
        if argument.isdigit():
            numbers.append(index)
    if not numbers or numbers[-1] == len(arguments) - 1:
        return str(entry.kernel)
    first = numbers[0]
    last = first + 1 if first + 1 in numbers else first
    versions = f"{arguments[first]}+" if first == last else f"{arguments[first]}-{arguments[last]}"
    types = ", ".join(arguments[last + 1 : -1])
    name = f"{arguments[-1]}<{types}> {versions}" if types else f"{arguments[-1]} {versions}"
    return name if first == 0 or arguments[first - 1] == "kOnnxDomain" else f"{name} ({arguments[first - 1]})"


def list_changes(owner: str, old: Sequence[str], new: Sequence[str]) -> list[str]:
    found = []
    if lost := list((Counter(old) - Counter(new)).elements()):
        found.append(f"{owner} no longer registers {_some(lost)}")
    if gained := list((Counter(new) - Counter(old)).elements()):
        found.append(f"{owner} now registers {_some(gained)}")
    if found:
        return found
    for number, (was, now) in enumerate(zip(old, new, strict=True), start=1):
        if was != now:
            return [f"{owner} has another order: entry {number} was {was}, and is {now}"]
    return []


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def describe_difference(program: Program, number: int, position: int, values: Values) -> list[str]:
    if test := program.test_at(number):
        place = program.after.version.place(test.after.start)
        name = f'"{program.type_names[position - 1]}"' if position else "a null type"
        return [f"{place}: this test now gives the other answer for {name}"]
    before, after = program.usages[number]
    usage = after or before
    assert usage
    if not usage.tables:
        return [f"{usage.owner} names another class with `{show(usage.expression)}`"]
    old, new = _active(before, values), _active(after, values)
    if changes := list_changes(usage.owner, _names(before, old, values), _names(after, new, values)):
        return changes
    if before and after and position < min(len(old), len(new)):
        was, now = _home(program.before, before, old[position]), _home(program.after, after, new[position])
        if was != now:
            return [f"{usage.owner} no longer registers {entry_name(old[position])} of {was}, but that of {now}"]
    return [f"{usage.owner} registers something else as entry {position + 1}, or lacks it"]


def _active(usage: Usage | None, values: Values) -> list[Entry]:
    if usage is None or not holds(usage.guards, values):
        return []
    entries = entries_of(usage)
    is_on = {guards: holds(guards, values) for guards in guards_of(entries)}
    found = []
    for entry in entries:
        if is_on[entry.guards]:
            found.append(entry)
    return found


def _names(usage: Usage | None, entries: list[Entry], values: Values) -> list[str]:
    names = list(map(entry_name, entries))
    for table in usage.tables if usage and entries else ():
        if table.bound.isdigit() and holds(table.guards, values):
            names += ["a null entry, which pads the table to its bound"] * min(int(table.bound) - len(entries), 1000)
    return names


def _home(parts: MigratedParts, usage: Usage, entry: Entry) -> str:
    for table in usage.tables:
        if entry in table.entries:
            homes = parts.version.lookup.homes[table][table.entries.index(entry)]
            return " or ".join(sorted(map(show_namespace, homes))).replace("<function>", "the function itself")
    return ""
