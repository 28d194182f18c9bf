"""Reads one source of a tree, or says why not."""

from __future__ import annotations

from kregmod.cpp.limits import MAX_FILE_BYTES, Unreadable
from kregmod.cpp.spans import position_in
from kregmod.messages import Finding
from kregmod.messages.engine import READING, UNREADABLE
from kregmod.workspace.tree import Tree


def read_or_report(tree: Tree, path: str) -> bytes | Finding:
    if tree.real(path) is None:
        return UNREADABLE.at(path, (1, 1), "this is a link to a file outside the tree")
    try:
        with open(tree.root / path, "rb") as file:
            return file.read(min(tree.size(path), MAX_FILE_BYTES) + 1)
    except OSError as error:
        return UNREADABLE.at(path, (1, 1), error.strerror or str(error))


def finding_of(problem: Unreadable, path: str, data: bytes) -> Finding:
    return READING[problem.code].at(path, position_in(data, problem.offset), problem.cause)
