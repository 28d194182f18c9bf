"""Chooses the macro configurations in which to compare two versions of a file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from kregmod.cpp.conditions import IDENTIFIER, Values, all_of, any_of, may_hold, satisfy
from kregmod.cpp.preprocessor import Guards, covers
from kregmod.cpp.text import WORD
from kregmod.kernels.lookup import Lookup
from kregmod.kernels.source import Source
from kregmod.verify.results import CannotTell
from kregmod.verify.skeleton import owner_name


def describe(values: Values) -> str:
    settings = [
        f"-D{name}" if value == 1 else f"-D{name}={value}"
        for name, value in sorted(values.items())
        if value is not None
    ]
    return " ".join(settings) or "no macro defined"


def choose_configurations(before: Source, after: Source) -> list[Values]:
    """A few configurations, among which each goal holds at least once."""
    _require_own_conditions(before, after)
    buildable = " && ".join(sorted(set(_requirements(before)))) or "1"
    chosen: list[Values] = [satisfy(buildable) or {}] if buildable != "1" else [{}]
    for goal in dict.fromkeys(_goals(before, after)):
        for index, values in enumerate([*chosen, {}]):
            if (extended := satisfy(f"({goal}) && ({buildable})", values)) is not None:
                chosen[index : index + 1] = [extended]
                break
    return chosen


def _requirements(source: Source) -> Iterator[str]:
    """The base is no program where an entry is on and all of its declarations are off."""
    lookup = Lookup(source)
    for table in source.tables:
        for entry in table.entries:
            places = lookup.declared.get(entry.kernel.key, []) if entry.kernel else []
            if places and not any(covers(place.guards, entry.guards) for place in places):
                broken = f"{all_of(entry.guards)} && !({any_of(place.guards for place in places)})"
                if may_hold(broken):
                    yield f"!({broken})"


def _presence(source: Source) -> dict[object, list[Guards]]:
    """The guards of everything that the comparison depends on."""
    found: dict[object, list[Guards]] = defaultdict(list)
    for table in source.tables:
        owner = owner_name(source, source.owner(table), table)
        used = [source.preprocessor.guards_at(use.start) for use in source.uses(table).found if not use.asserted]
        found[owner] += used
        for entry in table.entries:  # an entry shows only where the table is used, too
            stacks = [tuple(dict.fromkeys(entry.guards + guards)) for guards in dict.fromkeys(used or [()])]
            found[owner, entry.kernel.key if entry.kernel else entry.kind] += stacks
    for reference in source.references:
        found[reference.kernel, reference.role].append(reference.guards)
    for macro in source.macros.own:
        found[macro.name, macro.body is None].append(macro.guards)
    return found


def _goals(before: Source, after: Source) -> Iterator[str]:
    old, new = _presence(before), _presence(after)
    stacks = sorted({guards for side in (old, new) for found in side.values() for guards in found if guards})
    yield from (all_of(guards) for guards in stacks)
    yield from (f"{all_of(guards[:depth])} && !({guard})" for guards in stacks for depth, guard in enumerate(guards))
    # On and off is not enough where the guards changed: `A` and `B` agree when both are on, and when both are off.
    for key in sorted(old.keys() & new.keys(), key=str):
        if old[key] != new[key]:
            yield from (f"!({any_of(old[key])}) != !({any_of(new[key])})", *_in_pairs(old[key] + new[key]))
    if [key for key in old if key in new] != [key for key in new if key in old]:
        yield from _in_pairs(stacks)  # a change of order shows only where both entries are on
    for source in (before, after):
        declared = Lookup(source).declared
        for entry in (entry for table in source.tables for entry in table.entries if entry.kernel):
            places = declared.get(entry.kernel.key, []) if entry.kernel else []
            if len({place.namespace for place in places}) > 1:
                for place in places:
                    yield from (f"{all_of(entry.guards)} && {sign}({all_of(place.guards)})" for sign in ("", "!"))


def _in_pairs(stacks: Sequence[Guards]) -> Iterator[str]:
    return (all_of(first + second) for first, second in combinations(sorted(set(stacks)), 2))


def _require_own_conditions(before: Source, after: Source) -> None:
    """A configuration sets macros once, at the top. That is not the whole story if the file changes them."""
    passed = []
    for source in (before, after):
        text, late = source.text, {}
        for table in source.tables:
            tested = {name for entry in table.entries for guard in entry.guards for name in IDENTIFIER.findall(guard)}
            for macro in source.macros.own:
                if macro.name.decode() in tested and WORD.search(macro.body or b""):
                    raise CannotTell(f"an entry's guard tests `{macro.name.decode()}`, which other macros define")
            if tested:
                above = text.directives_in(text.next_code(0), table.start)
                late[owner_name(source, source.owner(table), table)] = [
                    item.body.strip() for item in above if item.name == b"include"
                ]
        passed.append(late)
    for owner in passed[0].keys() & passed[1].keys():
        if passed[0][owner] != passed[1][owner]:
            raise CannotTell(f"the table of {owner} has guards, and other #include lines above it than before")
