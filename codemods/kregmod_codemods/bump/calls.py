"""Divides the open range of a registering call, with the function that its operator's closed ranges use."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD, show, squeeze
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.index import Index
from kregmod.kernels.types.calls import RegisteringCall
from kregmod.kernels.types.declarations import NamedCode
from kregmod.kernels.types.evaluation import read_call
from kregmod_codemods.bump.behind import OperatorMove
from kregmod_codemods.bump.messages import NOT_BUMPED, Held

# `registry.Register(` or `ORT_RETURN_IF_ERROR(registry->Register(`: a statement that can stand several times
_PLAIN = re.compile(rb"\s*(?:[A-Z_]+\(\s*)?\w+(?:\.|->)Register\(\s*")
_VERSIONS = re.compile(rb"SinceVersion\([^()]*\)")


def divided_call(index: Index, call: RegisteringCall, move: OperatorMove) -> Iterator[Edit]:
    """Raises `Held`."""
    text = index.includes.parse(call.path).text
    starts = move.starts(call.signature.since)
    numbers = list(re.compile(rb"(?<=[<(])\s*%d\b" % starts[0]).finditer(text.code, *call.span))
    line = Span(text.line_start(call.span.start), text.code.find(b";", call.span.end) + 1)
    is_statement = text.code.endswith((b";", b"{", b"}"), 0, text.previous_code(line.start))
    twins = [other for other in index.calls.read if other.signature.until and _are_twins(call, other)]
    if (
        len(numbers) != 1
        or not is_statement
        or not twins
        or not _PLAIN.fullmatch(text.code, line.start, call.span.start)
    ):
        cause = (
            f"{move.operator}: no versioned twin of this call registers the same kernel, or its statement is not plain"
        )
        raise Held(NOT_BUMPED, call.path, call.position, cause)
    for function in (call.function, twins[-1].function):
        if misuse := _odd_use_of_version(index, function, call):
            raise move.held(
                NOT_BUMPED, misuse, function.path, index.includes.parse(function.path).text.position(function.start)
            )
    callee, twin = (read_call(item.function.rest).name for item in (call, twins[-1]))
    name = text.code.find(callee, call.span.start)
    for since, following in pairwise(starts):
        edits = [Edit(name, name + len(callee), twin), Edit(*numbers[0].span(), b"%d, %d" % (since, following - 1))]
        yield Edit(line.start, line.start, splice(text.data, edits, *line) + text.newline)
    yield Edit(*numbers[0].span(), b"%d" % starts[-1])


def _odd_use_of_version(index: Index, function: NamedCode, call: RegisteringCall) -> str | None:
    """The function must work for any version, and pass it to `SinceVersion` alone."""
    name = show(read_call(function.rest).name)
    body = function.rest.partition(b"{")[2]
    versions = set(WORD.findall(b" ".join(_VERSIONS.findall(body)))) - {b"SinceVersion"}
    if not versions.isdisjoint(WORD.findall(_VERSIONS.sub(b"", body))):
        return f"`{name}` uses the version for more than a kernel's range"
    if b"template" in function.head and function.path not in index.includes.closure([call.path]):
        return f"`{name}` is a template that its own file instantiates explicitly, version by version"
    return None


def _are_twins(call: RegisteringCall, other: RegisteringCall) -> bool:
    """Whether their functions have the same body, but for the range."""
    bodies = {_VERSIONS.sub(b"", squeeze(item.function.rest.partition(b"{")[2])) for item in (call, other)}
    return len(bodies) == 1 and call.signature[:3] == other.signature[:3]
