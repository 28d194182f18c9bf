"""The one comparison of two states of a tree: which kernels came, went, got other guards or another range."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar

from kregmod.cpp.conditions import Guards, either, equivalent
from kregmod.cpp.includes import guard_macro
from kregmod.cpp.text import Text, Unreadable
from kregmod.kernels.definitions.files import Definitions
from kregmod.kernels.definitions.model import FileDefinitions
from kregmod.kernels.model import Signature, family_of, overlap
from kregmod.workspace.grouping import by_key
from kregmod.workspace.tree import SOURCES

Key = TypeVar("Key")


class Guarded(Protocol):
    """A definition or a registration."""

    @property
    def signature(self) -> Signature: ...
    @property
    def guards(self) -> Guards: ...


Item = TypeVar("Item", bound=Guarded)


def guards_of(items: Iterable[Guarded]) -> Guards:
    """Where any of them is compiled. A kernel may be there once in each branch of an #if."""
    return either(item.guards for item in items)


def differing_kernels(
    before: Mapping[Key, list[Item]], after: Mapping[Key, list[Item]]
) -> Iterator[tuple[list[Item], list[Item]]]:
    """Both states of each kernel that came, went or has other guards. Files do not count."""
    for key in {**before, **after}:
        old, new = before.get(key, []), after.get(key, [])
        if not old or not new or not equivalent(guards_of(old), guards_of(new)):
            yield old, new


def predecessors(gone: Sequence[Signature], come: Sequence[Signature]) -> dict[int, int]:
    """For the index of a kernel that came, that of the one whose place it takes: best, one that started with it."""
    free = by_key((family_of(signature), index) for index, signature in enumerate(gone))
    found: dict[int, int] = {}
    for must_start_alike in (True, False):
        for number, signature in enumerate(come):
            candidates = free[family_of(signature)] if number not in found else []
            for index in candidates:
                if gone[index].since == signature.since or (not must_start_alike and overlap(gone[index], signature)):
                    found[number] = index
                    candidates.remove(index)
                    break
    return found


def files_in_question(indexes: Collection[Definitions], changed: Collection[str]) -> list[str]:
    """The changed C++ files, and those whose definitions a changed header may bear on."""
    files = {path for path in changed if any(index.is_cpp(path) for index in indexes)}
    bearing = {path for path in files if path.endswith(SOURCES) or _bears_on_includers(indexes, path)}
    for index in indexes:
        # An unchanged file reaches its first changed header alike in every state that has that header.
        if present := set(filter(index.text_of, bearing)):
            files.update(index.affected_by(present))
            bearing -= present
    return sorted(files)


def units_of(index: Definitions, paths: Collection[str]) -> dict[str, FileDefinitions]:
    """What each file defines. A fragment counts where it is included, and not on its own."""
    fragments = {fragment for path in paths for fragment in index.of_file(path).fragments - {path}}
    return {path: index.of_file(path) for path in paths if path not in fragments}


def _bears_on_includers(indexes: Collection[Definitions], header: str) -> bool:
    """Most edits to a header touch neither a directive nor a kernel, and spare the reading of all its includers."""
    versions = set()
    for index in indexes:
        unit = index.of_file(header)
        data = index.text_of(header)
        if unit.definitions or unit.gaps or guard_macro(data) is None:
            return True
        try:
            versions.add(tuple((directive.name, directive.body.strip()) for directive in Text(data).directives))
        except Unreadable:
            return True
    return len(versions) > 1
