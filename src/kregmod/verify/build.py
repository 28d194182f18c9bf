"""Compiles the real translation units of a compilation database, before and after, in a scratch folder."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from kregmod.cpp.text import show
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.source import Source
from kregmod.messages.errors import KregmodError
from kregmod.verify.compiler import CompileError, Registered, data_objects, differences, run_compiler, split_command
from kregmod.verify.results import CannotTell, Outcome

_LAUNCHERS = frozenset({"ccache", "sccache", "distcc"})
_DROPPED_WITH_VALUE = frozenset({"-o", "-MF", "-MT", "-MQ", "-MJ"})
_DROPPED = re.compile(r"-c|-MM?D|-MP|-M[FTQJ].+|-o[^b].*|-save-temps.*|-flto.*|-gsplit-dwarf|-Wp,-MM?D.*")
_PATH_OPTION = re.compile(r"(-I|-isystem|-iquote|-idirafter|-include(?!-))(.*)")


class Unit(NamedTuple):
    folder: Path
    arguments: list[str]


class Built(NamedTuple):
    registered: Registered
    size: int


def read_database(file: Path) -> dict[Path, list[Unit]]:
    units = defaultdict(list)
    try:
        for row in json.loads(file.read_bytes()):
            folder = file.resolve().parent / row["directory"]
            units[(folder / row["file"]).resolve()].append(
                Unit(folder, row.get("arguments") or split_command(row["command"]))
            )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise KregmodError(f"{file} is not a compilation database: {error!r}") from None
    return dict(units)


def mirror(original: Path, copy: Path, replaced: Mapping[tuple[str, ...], bytes | None]) -> None:
    """Makes `copy` look like `original` through links, but for the replaced files, where None means absent."""
    below: dict[str, dict[tuple[str, ...], bytes | None]] = defaultdict(dict)
    for (name, *rest), data in replaced.items():
        below[name][tuple(rest)] = data
    copy.mkdir(parents=True)
    for entry in original.iterdir() if original.is_dir() else ():
        if entry.name not in below:
            (copy / entry.name).symlink_to(entry, target_is_directory=entry.is_dir())
    for name, inner in below.items():
        if () not in inner:
            mirror(original / name, copy / name, inner)
        elif (data := inner[()]) is not None:
            (copy / name).write_bytes(data)


def with_tables_kept(source: Source) -> bytes:
    """An optimiser may unroll a short table away. This keeps each in the object, and every line in its place."""
    edits = []
    for table in source.tables:
        static = b"static " if table.function and b"static" not in table.specifiers else b""
        edits.append(Edit(table.type_span.start, table.type_span.start, static + b"__attribute__((used)) "))
    return splice(source.text.data, edits)


def build(unit: Unit, source: Source, file: Path, top: Path, copy: Path, scratch: Path) -> Built | CompileError:
    """Compiles `file` of the work tree `top` as it is in the mirror `copy`."""
    arguments = list(_redirected(unit, file, top, copy))
    if Path(arguments[0]).stem.lower() in ("cl", "clang-cl", "nvcc"):
        raise CannotTell(f"{Path(arguments[0]).name} does not take GCC's options")
    assembly, binary = scratch / "unit.s", scratch / "unit.o"
    machine = [word for word in arguments if word.startswith(("-m", "--target=")) and word != "-mllvm"]
    machine += [
        word for at, flag in enumerate(arguments) if flag in ("-target", "-arch") for word in arguments[at : at + 2]
    ]
    try:
        run_compiler(
            [*arguments, f"-ffile-prefix-map={copy}={top}", "-fno-lto", "-S", "-o", str(assembly)], unit.folder
        )
        run_compiler([arguments[0], *machine, "-w", "-c", str(assembly), "-o", str(binary)], scratch)
    except CompileError as error:
        return CompileError(str(error).replace(str(copy), str(top)))
    return Built(_tables(source, data_objects(assembly)), binary.stat().st_size)


def _redirected(unit: Unit, file: Path, top: Path, copy: Path) -> Iterator[str]:
    def moved(path: str) -> str:
        place = Path(os.path.realpath(unit.folder / path))
        return str(copy / place.relative_to(top)) if place.is_relative_to(top) else path

    pending = unit.arguments[::-1]
    while pending and Path(pending[-1]).stem in _LAUNCHERS:
        pending.pop()
    while pending:
        word = pending.pop()
        if word.startswith("@") and (unit.folder / word[1:]).is_file():
            pending += split_command(os.fsdecode((unit.folder / word[1:]).read_bytes()))[::-1]
        elif word in _DROPPED_WITH_VALUE:
            del pending[-1:]
        elif (option := _PATH_OPTION.fullmatch(word)) and (option[2] or (pending and pending[-1] != "-Xclang")):
            yield from (option[1], moved(option[2] or pending.pop()))
        elif not word.startswith("-") and (unit.folder / word).resolve() == file:
            yield moved(word)
        elif not _DROPPED.fullmatch(word):
            yield word


def _tables(source: Source, objects: dict[str, list[str]]) -> Registered:
    found: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for table in source.tables:
        function = source.owner(table)
        name = show(table.name)
        pattern = re.compile(rf"(?:^_?|{len(name)}){name}(?:E|_\d+|__\d+_|\.\d+)?$")
        inside = f"{len(table.function.name)}{show(table.function.name)}" if table.function else ""
        for label, words in objects.items():
            if name in label and pattern.search(label) and inside in label and ("_ZZ" in label[:4]) == bool(inside):
                found[show(function.name) if function else name][label] = words
    return {owner: [word for words in sorted(tables.values()) for word in words] for owner, tables in found.items()}


def compare_builds(before: Built | CompileError, after: Built | CompileError) -> Outcome:
    if isinstance(before, CompileError):
        return Outcome(doubt=f"the base does not compile with the build's flags: {before}")
    if isinstance(after, CompileError):
        return Outcome(differences=[f"with the build's flags: it no longer compiles: {after}"])
    found = [f"with the build's flags: {text}" for text in differences(before.registered, after.registered)]
    return Outcome(int(bool(before.registered) and not found), found, sizes=(before.size, after.size))
