"""Which definitions two states of a tree may differ in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.text import Text
from kregmod.kernels.definition import FileDefinitions
from kregmod.kernels.definitions import Definitions
from kregmod.workspace.tree import CPP_FILES, HEADERS


def files_in_question(indexes: Collection[Definitions], changed: Collection[str]) -> list[str]:
    """The changed C++ files, and those whose definitions a changed header may bear on."""
    files = set()
    headers_by_state: dict[Definitions, list[str]] = defaultdict(list)
    for path in changed:
        if path.endswith(CPP_FILES):
            files.add(path)
        if not path.endswith(HEADERS) or not _bears_on_includers(indexes, path):
            continue
        # An unchanged file reaches its first changed header alike in every state that has that header.
        for index in indexes:
            if index.text_of(path):
                headers_by_state[index].append(path)
                break
    for index, headers in headers_by_state.items():
        files.update(index.affected_by(headers))
    return sorted(files)


def units_of(index: Definitions, paths: Collection[str]) -> dict[str, FileDefinitions]:
    """What each file defines. A fragment counts where it is included, and not on its own."""
    fragments: set[str] = set()
    for path in paths:
        fragments |= index.of_file(path).fragments - {path}
    units = {}
    for path in paths:
        if path not in fragments:
            units[path] = index.of_file(path)
    return units


def _bears_on_includers(indexes: Collection[Definitions], header: str) -> bool:
    """Most edits to a header touch neither a directive nor a kernel, and spare the reading of all its includers."""
    versions = set()
    for index in indexes:
        unit = index.of_file(header)
        data = index.text_of(header)
        if unit.definitions or unit.gaps or b"#pragma once" not in data:
            return True
        try:
            directives = Text(data).directives
        except Unreadable:
            return True
        lines = [(directive.name, directive.body.strip()) for directive in directives]
        versions.add(tuple(lines))
    return len(versions) > 1
