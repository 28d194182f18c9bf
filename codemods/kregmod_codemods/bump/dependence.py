"""Finds the ways in which a kernel's opset reaches it, other than through its range."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from kregmod.cpp.includes import Includes
from kregmod.cpp.outline import Outline
from kregmod.cpp.spans import position_in
from kregmod.cpp.text import WORD, show
from kregmod.kernels import opsets
from kregmod.kernels.index import Index
from kregmod_codemods.bump.behind import OperatorMove
from kregmod_codemods.bump.messages import NEEDS_REVIEW, Held

_KEYED_LIST = re.compile(rb"ORT_OP_KERNEL_ARG_ENABLED_TYPE_LIST\s*\(")
_TESTED = re.compile(rb"\bSinceVersion\s*\(\s*[)&]")
_CLASS_HEAD = re.compile(rb"\b(?:class|struct)\s+(\w+)(?:<[^:]*>)?(?:\s+final)?\s*(?::(?!:)(.*))?\Z", re.DOTALL)
_QUALIFIER = re.compile(rb"(\w+)(?:<[^()]*>)?::~?\w+(?:<[^()]*>)?\s*\(")
_FRAMEWORK = {b"public", b"private", b"protected", b"virtual", b"onnxruntime", b"OpKernel"}


def dependence_on_opset(index: Index, move: OperatorMove) -> Held | None:
    versions = {b"%d" % revision.version for revision in opsets.revisions("kOnnxDomain", move.operator)}
    classes: set[tuple[str, bytes]] = set()
    for item in move.definitions:
        if versions.intersection(re.findall(rb"[<,](\d+)(?=[,>])", item.implementation)):
            cause = f"{move.operator}: `{show(item.implementation)}` may have the opset as a template argument"
            return Held(NEEDS_REVIEW, item.path, item.position, cause)
        if any(map(_KEYED_LIST.search, index.kernel_defs.of([item]).trace)):
            data = index.includes.text_of(item.path)
            found = _KEYED_LIST.search(data)
            place = position_in(data, found.start()) if found else item.position
            return Held(NEEDS_REVIEW, item.path, place, f"{move.operator}: its list of types is keyed by the opset")
        classes.update((item.path, name) for name in WORD.findall(item.implementation.partition(b"<")[0])[-1:])
    classes.update((call.function.path, move.operator.encode()) for call in move.calls)
    for path, name in sorted(classes):
        if tested := _test_of_version(index.includes, path, name):
            return Held(NEEDS_REVIEW, *tested, f"{move.operator}: its kernel asks for `SinceVersion()` here")
    return None


def _test_of_version(includes: Includes, path: str, name: bytes) -> tuple[str, tuple[int, int]] | None:
    """In the class, in its bases, or in their members."""
    headers = includes.reachable(path)
    pending, seen = [name], {name, *_FRAMEWORK}
    while pending:
        name = pending.pop()
        naming = includes.naming(headers, name)
        sources = [posixpath.splitext(header)[0] + ".cc" for header in naming]
        for file in dict.fromkeys((path, *naming, *sources)):
            for bases, tested in _parts_of_class(includes, file, name):
                if tested:
                    return file, tested
                pending += bases - seen
                seen |= bases
    return None


def _parts_of_class(includes: Includes, path: str, name: bytes) -> Iterator[tuple[set[bytes], tuple[int, int] | None]]:
    """For its definition and each member's, the bases that it names and where it asks for the version."""
    if not re.search(rb"\b(?:(?:class|struct)\s+%b\b|%b(?:<[^()]*>)?::)" % (name, name), includes.text_of(path)):
        return
    file = includes.parse(path)
    code, outline = file.text.code, Outline(file.text, file)
    for body in outline.bodies:
        start = outline.item(body).start
        head = _CLASS_HEAD.search(code, start, body.start)
        if (head and head[1] == name) or name in _QUALIFIER.findall(code, start, body.start):
            bases = re.sub(rb"<[^<>]*>|\w+::", b"", head[2] or b"") if head else b""
            tested = _TESTED.search(code, start, body.end)
            yield set(WORD.findall(bases)), file.text.position(tested.start()) if tested else None
