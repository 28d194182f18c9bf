"""Puts a difference that the compiler found into words. Nothing here decides a verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kregmod.cpp.expressions import Values
from kregmod.cpp.outline import show_namespace
from kregmod.cpp.text import show
from kregmod.kernels.model import Entry
from kregmod.verify.skeleton.configurations import entries_of, guards_of, holds
from kregmod.verify.skeleton.program import Program
from kregmod.verify.text.account import Account
from kregmod.verify.text.probes import Probe

_NAMES_SHOWN = 8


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
    before, after = program.probes[number]
    probe = after or before
    assert probe
    if not probe.tables:
        return [f"{probe.owner} names another class with `{show(probe.expression)}`"]
    old, new = _active(before, values), _active(after, values)
    if changes := list_changes(probe.owner, _names(before, old, values), _names(after, new, values)):
        return changes
    if before and after and position < min(len(old), len(new)):
        was, now = _home(program.before, before, old[position]), _home(program.after, after, new[position])
        if was != now:
            return [f"{probe.owner} no longer registers {entry_name(old[position])} of {was}, but that of {now}"]
    return [f"{probe.owner} registers something else as entry {position + 1}, or lacks it"]


def _active(probe: Probe | None, values: Values) -> list[Entry]:
    if probe is None or not holds(probe.guards, values):
        return []
    entries = entries_of(probe)
    is_on = {guards: holds(guards, values) for guards in guards_of(entries)}
    found = []
    for entry in entries:
        if is_on[entry.guards]:
            found.append(entry)
    return found


def _names(probe: Probe | None, entries: list[Entry], values: Values) -> list[str]:
    names = list(map(entry_name, entries))
    for table in probe.tables if probe and entries else ():
        if table.bound.isdigit() and holds(table.guards, values):
            names += ["a null entry, which pads the table to its bound"] * min(int(table.bound) - len(entries), 1000)
    return names


def _home(account: Account, probe: Probe, entry: Entry) -> str:
    for table in probe.tables:
        if entry in table.entries:
            homes = account.version.lookup.homes[table][table.entries.index(entry)]
            return " or ".join(sorted(map(show_namespace, homes))).replace("<function>", "the function itself")
    return ""
