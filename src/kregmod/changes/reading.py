"""What one file registers, and what in it is not understood."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.preprocessor import Guards
from kregmod.cpp.text import show
from kregmod.kernels.includes import Includes
from kregmod.kernels.signature import Signature
from kregmod.kernels.source import Source, may_hold_tables
from kregmod.kernels.uses_in_code import uses_in_code
from kregmod.workspace.tree import Tree


class Registered(NamedTuple):
    """One registration: an entry, a call outside any table, or a definition that registers itself."""

    signature: Signature
    guards: Guards
    path: str
    line: int


class Blind(NamedTuple):
    """Something that may register kernels, and is not understood."""

    path: str
    position: tuple[int, int]
    cause: str
    is_one_entry: bool = False  # so that it is the same wherever its text and guards are the same


class Reading(NamedTuple):
    registered: list[Registered]
    blind: list[Blind]
    tables: int


def read_file(tree: Tree, includes: Includes, path: str) -> Reading:
    data = b""
    try:
        data = tree.read(path) or b""
        source = includes.source(path, data)
    except OSError as error:
        return Reading([], [Blind(path, (1, 1), error.strerror or str(error))], 0)
    except Unreadable as problem:
        position = data.count(b"\n", 0, problem.offset) + 1, 1
        return Reading([], [Blind(path, position, problem.cause)], 0)
    blind = list(_blind_spots(path, source)) if may_hold_tables(data, tree.config) else []
    return Reading(list(_registered(path, source)), blind, len(source.tables))


def _registered(path: str, source: Source) -> Iterator[Registered]:
    text = source.text
    for table in source.tables:
        for entry in table.entries:
            if entry.kernel:
                yield Registered(entry.kernel.signature, entry.guards, path, text.position(entry.start)[0])
    for reference, kernel in uses_in_code(source):
        before = text.code[max(reference.start - 200, 0) : reference.start].rstrip().removesuffix(reference.keyword)
        is_argument = before.rstrip().endswith(b"<") and before.rstrip(b"< \t\r\n").endswith(source.template)
        is_wrapped = source.template in _words_of_macro(source, text.code[reference.start : reference.end])
        if is_argument or is_wrapped:
            yield Registered(kernel.signature, reference.guards, path, text.position(reference.start)[0])


def _words_of_macro(source: Source, call: bytes) -> set[bytes]:
    words: set[bytes] = set()
    pending = [call.partition(b"(")[0].strip()]
    while pending:
        for macro in source.macros.by_name.get(pending.pop(), ()):
            pending += macro.words - words
            words |= macro.words
    return words


def _blind_spots(path: str, source: Source) -> Iterator[Blind]:
    text = source.text
    for problem in source.unread:
        yield Blind(path, text.position(problem.offset), problem.cause)
    for table in source.tables:
        for entry in table.entries:
            if entry.kind == "other":
                condition = f" under `{' && '.join(entry.guards)}`" if entry.guards else ""
                cause = f"the entry `{show(entry.spelling)}`{condition} names no kernel class"
                yield Blind(path, text.position(entry.start), cause, is_one_entry=True)
        for directive in text.directives_in(*table.initializer):
            if directive.name == b"include":
                yield Blind(path, text.position(directive.start), f"a table includes {show(directive.body)}")
