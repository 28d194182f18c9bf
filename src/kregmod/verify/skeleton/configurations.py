"""Chooses the macro configurations in which to compare two versions, and words what differs in one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from kregmod.cpp.conditions import (
    UNKNOWN,
    Guards,
    Values,
    all_of,
    any_of,
    covers,
    differ,
    joined,
    macros_tested,
    may_hold,
    read_condition,
    satisfy,
    shown_test,
)
from kregmod.cpp.text import show
from kregmod.kernels.model import Entry, Reference, title
from kregmod.kernels.names.lookup import Declared
from kregmod.verify.parts import Helpers, Usage, Version
from kregmod.verify.results import some_of
from kregmod.verify.skeleton.program import Program
from kregmod.verify.skeleton.tables import describes_compiler


def describe(values: Values) -> str:
    settings = [
        f"`{shown_test(name)}` true" if name.startswith(UNKNOWN) else f"-D{name}={value}".removesuffix("=1")
        for name, value in sorted(values.items())
        if value is not None
    ]
    return " ".join(settings) or "no macro defined"


def choose_configurations(program: Program) -> list[Values]:
    """A few configurations, among which each goal holds at least once."""
    # The base is no program where it names a class and has no declaration of it.
    buildable = all_of(tuple(f"!({broken})" for broken in sorted(set(_undeclared(program.before))) if may_hold(broken)))
    chosen: list[Values] = [satisfy(buildable) or {}]
    for goal in dict.fromkeys(_goals(program)):
        for index, values in enumerate([*chosen, {}]):
            extended = satisfy(f"({goal}) && ({buildable})", values)
            if extended is not None:
                chosen[index : index + 1] = [extended]
                break
    return chosen


def _goals(program: Program) -> Iterator[str]:
    before, after = program.before, program.after
    stacks = sorted({*_stacks(before), *_stacks(after)} - {()})
    yield from map(all_of, stacks)
    for guards in stacks:
        for depth, guard in enumerate(guards):
            yield f"{all_of(guards[:depth])} && !({guard})"
    for old, new in zip(before.paired_usages, after.paired_usages, strict=True):
        for goal in _where_entries_differ(old, new):
            yield f"{all_of(new.guards)} && {goal}"
    yield from _undeclared(after)
    for version, helpers in program.helpers.items():
        for needing, providing in sorted(set(_dependencies(version, helpers))):
            for sign in ("", "!"):
                yield f"{all_of(needing)} && {sign}({all_of(providing)})"


def _stacks(version: Version) -> Iterator[Guards]:
    source = version.source
    for items in (source.references, source.macros.own, source.tables) if source.tables else ():
        yield from (item.guards for item in items)
    for usage in version.usages:
        yield usage.guards
        for entry in usage.entries:
            yield entry.guards
            yield joined(entry.guards, usage.guards)  # an entry shows only where its table is used, too


def _where_entries_differ(old: Usage, new: Usage) -> Iterator[str]:
    """On and off is not enough where guards changed: `A` and `B` agree when both are on, and when both are off."""
    for was, now, old_kernel, new_kernel in zip(old.entries, new.entries, old.kernels, new.kernels, strict=False):
        if old_kernel != new_kernel:  # another order shows only where both entries are on
            yield all_of(was.guards + now.guards)
            return
        if was.guards != now.guards:
            yield differ(all_of(was.guards), all_of(now.guards))


def _mentions(version: Version) -> Iterator[tuple[Entry | Reference, list[Declared], bool]]:
    """The code that names a kernel, the declarations of that kernel, and whether the code may declare it itself."""
    for table in version.source.tables:
        for entry in table.entries:
            if entry.kernel:
                yield entry, version.declared(entry.kernel), bool(entry.keyword) and not table.function
    for reference in version.source.references if version.source.tables else ():
        if reference.kernel and reference.role == "use":
            yield reference, version.declared(reference.kernel), False


def _undeclared(version: Version) -> Iterator[str]:
    """Where a kernel is named while all of its declarations are off."""
    for mention, places, declares in _mentions(version):
        stacks = [place.guards for place in places if place.offset < mention.start]
        if stacks and not declares and not any(covers(guards, mention.guards) for guards in stacks):
            yield f"{all_of(mention.guards)} && !({any_of(stacks)})"


def _dependencies(version: Version, helpers: Helpers) -> Iterator[tuple[Guards, Guards]]:
    """The guards of some code, and those of a declaration, helper or #include that may change its meaning."""
    for mention, places, _ in _mentions(version):
        if len({place.namespace for place in places}) > 1:
            yield from ((mention.guards, place.guards) for place in places)
    guards_at = version.source.guards_at
    stacks = {(), *(guards_at(directive.start) for directive in version.helper_headers)}
    for file, items in helpers.items():
        stacks.update(guards_at(item.directive.start) for item in version.includes if file.path in item.headers)
        offsets = [token.offset for item in items for token in item.tokens]
        offsets += [macro.span.start for macro in file.source.macros.own]
        for guards in set(map(file.source.guards_at, offsets)):
            stacks.add(tuple(guard for guard in guards if _is_a_setting(file, guard)))
    callers = [*version.assertions, *(version.tests if version.changed_tests else ())]
    yield from product({guards_at(caller.start) for caller in callers} or {()}, stacks)


def _is_a_setting(file: Version, guard: str) -> bool:
    """Whether it tests a macro that a build may set."""
    return any(name.encode() not in file.macro_names and not describes_compiler(name) for name in macros_tested(guard))


def describe_difference(program: Program, number: int, position: int, values: Values) -> str:
    usages = program.after.paired_usages
    if number >= len(usages):
        place = program.after.place(program.after.changed_tests[number - len(usages)].start)
        name = f'"{program.type_names[position - 1]}"' if position else "a null type"
        return f"{place}: this test now gives the other answer for {name}"
    after = usages[number]
    if not after.tables:
        return f"{after.owner} names another class with `{show(after.expression)}`"
    old, new = _registered(program.before.paired_usages[number], values), _registered(after, values)
    if old != new:
        return f"{after.owner} {list_changes(old, new)}"
    if position < len(old):
        return f"{after.owner} no longer registers {old[position]}, but a class of that name in another scope"
    return f"{after.owner} registers the same, but its table has another bound"


def _registered(usage: Usage, values: Values) -> list[str]:
    """The names of the entries that are on in a configuration."""
    return [
        _entry_name(entry)
        for entry in usage.entries
        if read_condition(all_of(usage.guards + entry.guards)).holds(values)
    ]


def _entry_name(entry: Entry) -> str:
    """`Abs<float> 13+`, or `Abs 6-12`, with the domain if that is not ONNX's."""
    if entry.kernel is None:
        return "the sentinel" if entry.kind == "sentinel" else "a null entry"
    signature = entry.kernel.signature
    return title(signature) if signature.domain in ("", "kOnnxDomain") else f"{title(signature)} ({signature.domain})"


def list_changes(old: Sequence[str], new: Sequence[str]) -> str:
    """For two lists of kernels that differ."""
    changes = {"no longer registers": Counter(old) - Counter(new), "now registers": Counter(new) - Counter(old)}
    if found := [f"{verb} {some_of(list(names.elements()))}" for verb, names in changes.items() if names]:
        return ", and ".join(found)
    index = next(index for index, name in enumerate(old) if name != new[index])
    return f"has another order: entry {index + 1} was {old[index]}, and is {new[index]}"
