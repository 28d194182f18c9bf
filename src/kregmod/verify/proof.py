"""Compares the skeletons of two versions of a file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from kregmod.cpp.conditions import Undecided, Values
from kregmod.kernels.source import Source
from kregmod.verify.compiler import CompileError, Registered, data_objects, differences, run_compiler
from kregmod.verify.configurations import choose_configurations, describe
from kregmod.verify.results import CannotTell, Outcome
from kregmod.verify.skeleton import PROBE, Skeleton, SkeletonBuilder, setting_name


def compare_skeletons(path: str, before: Source, after: Source, compiler: Sequence[str], scratch: Path) -> Outcome:
    outcome = Outcome()
    defined_here = {macro.name.decode() for source in (before, after) for macro in source.macros.own}
    try:
        old, new = (SkeletonBuilder(source, path, defined_here).build() for source in (before, after))
        for values in choose_configurations(before, after):
            command = [*compiler, *_settings(values, defined_here)]
            try:
                was = _registered(old, command, scratch)
            except CompileError as error:
                raise CannotTell(f"the base's skeleton does not compile with {describe(values)}: {error}") from None
            try:
                found = list(differences(was, _registered(new, command, scratch)))
            except CompileError as error:
                found = [f"it no longer compiles: {error}"]
            said = {text.partition(": ")[2] for text in outcome.differences}
            outcome.differences += [f"with {describe(values)}: {text}" for text in found if text not in said]
            outcome.configurations += not found
    except (CannotTell, Undecided) as doubt:
        outcome.doubt = str(doubt)
    return outcome


def _settings(values: Values, defined_here: set[str]) -> list[str]:
    return [f"-D{setting_name(name, defined_here)}={value}" for name, value in values.items() if value is not None]


def _registered(skeleton: Skeleton, command: Sequence[str], scratch: Path) -> Registered:
    (scratch / "skeleton.cc").write_bytes(skeleton.text)
    run_compiler([*command, "-std=c++17", "-O0", "-w", "-S", "skeleton.cc", "-o", "skeleton.s"], scratch)
    objects = data_objects(scratch / "skeleton.s")
    probes = sorted((int(match[1]), words) for label, words in objects.items() if (match := PROBE.search(label)))
    used: dict[str, list[str]] = defaultdict(list)
    for index, words in probes:
        if not words or words[0] not in objects:
            raise CannotTell("the compiler's assembly is not understood")
        if used[skeleton.owners[index]][-1:] != words[:1]:  # `std::begin(table), std::end(table)` is one use
            used[skeleton.owners[index]].append(words[0])
    if not probes and skeleton.owners and b"#if" not in skeleton.text:
        raise CannotTell("the compiler's assembly is not understood")
    return {owner: [word for table in tables for word in objects[table]] for owner, tables in used.items()}
