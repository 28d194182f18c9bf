"""Divides open ranges, and repeats closed ones, where their version is written."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from kregmod.bump.behind import OperatorMove
from kregmod.bump.versioned import (
    NotDivisible,
    VersionedMacros,
    VersionSite,
    macro_call_at,
    with_aligned_splices,
)
from kregmod.cpp.text import WORD, Span, show, squeeze
from kregmod.engine.edits import Edit, flatten, splice
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature
from kregmod.kernels.types.calls import RegisteringCall
from kregmod.kernels.types.declarations import NamedCode
from kregmod.kernels.types.evaluation import read_call

_MARK = 800_000  # each version in the file is replaced by a number from here on, to see which kernels it reaches
_MACRO = re.compile(rb"\b[A-Z][A-Z0-9]*_\w+(?=\s*\()|\b[A-Z]{3,}(?=\s*\()")
# `registry.Register(` or `ORT_RETURN_IF_ERROR(registry->Register(`: a statement that can stand several times
_PLAIN = re.compile(rb"\s*(?:[A-Z_]+\(\s*)?\w+(?:\.|->)Register\(\s*")
_VERSIONS = re.compile(rb"SinceVersion\([^()]*\)")


class _Copies(NamedTuple):
    site: VersionSite
    earlier: list[bytes]  # the calls for the earlier ranges
    last: bytes  # the versions of the last


class DefinitionFile:
    def __init__(self, index: Index, path: str, moves: Sequence[OperatorMove]) -> None:
        self.path = path
        self._macros = VersionedMacros(index.includes, path)
        self._text = self._macros.text
        self._copies: dict[int, _Copies] = {}  # by the start of the call
        versions = {b"%d" % (item.signature.since or 0) for move in moves for item in move.definitions}
        code = self._macros.code
        calls = filter(None, (macro_call_at(code, name.start()) for name in _MACRO.finditer(code)))
        self._sites = dict(enumerate(self._macros.sites(calls, versions), start=_MARK))
        marks = sorted(Edit(*site.span, b"%d" % mark) for mark, site in self._sites.items())
        self._reached: dict[int, list[Definition]] = defaultdict(list)  # by the mark of the site
        for item in index.definitions.of_text(path, splice(self._text.data, marks)):
            if item.signature.since and item.signature.since in self._sites:
                self._reached[item.signature.since].append(item)

    def divide(self, move: OperatorMove) -> None:
        """Raises `NotDivisible`."""
        missing = {item.signature for item in move.definitions if item.path == self.path}
        wanted = set(missing)
        for mark, reached in self._reached.items():
            site, kernels = self._sites[mark], {self._unmarked(item.signature) for item in reached}
            if kernels.isdisjoint(wanted):
                continue
            own = next(iter(kernels & wanted))
            try:
                if others := {
                    item.operator for item in kernels if (item.provider, item.operator) != (own.provider, own.operator)
                }:
                    raise NotDivisible(f"this version is also that of {min(others)}")
                has_one_version = reached[0].signature.until == mark  # as a plugin's macro has it
                move.one_version |= kernels if has_one_version else set()
                self._copy(site, move.ranges(own), min(map(self._offset, reached)), has_one_version=has_one_version)
            except NotDivisible as problem:
                raise NotDivisible(str(problem), self.path, self._text.position(site.call.start)) from None
            missing -= kernels
        if missing:
            raise NotDivisible(f"its version is not written as a macro's argument in {self.path}")

    def _unmarked(self, signature: Signature) -> Signature:
        since, until = (
            int(self._macros.code[slice(*self._sites[version].span)]) if version in self._sites else version
            for version in signature[3:5]
        )
        return signature._replace(since=since, until=until)

    def _offset(self, definition: Definition) -> int:
        """Of the start of its line."""
        return sum(map(len, self._text.data.splitlines(keepends=True)[: definition.position[0] - 1]))

    def _copy(
        self, site: VersionSite, ranges: list[tuple[int, int | None]], use: int, *, has_one_version: bool
    ) -> None:
        *earlier, last = [
            b"%d" % since if has_one_version or not until else b"%d, %d" % (since, until) for since, until in ranges
        ]
        is_open = ranges[-1][1] is None
        versions = 1 if is_open or has_one_version else 2
        site = site.joined(versions)
        if not is_open and squeeze(self._macros.code[slice(*site.span)]) != squeeze(earlier[0]):
            raise NotDivisible("the end of its range is not written right after the start")
        self._macros.require_plain(site, use, versions, is_open=is_open)
        name = self._macros.versioned(site, use) if is_open else site.call.name
        self._copies[site.call.start] = _Copies(site, [site.copied(self._text, name, text) for text in earlier], last)

    def result(self) -> bytes:
        text = self._text
        defines: dict[Span, list[Edit]] = {macro.span: [] for macro in self._macros.own}
        edits = [
            Edit(offset, offset, b"".join(define + 2 * text.newline for define in added))
            for offset, added in self._macros.added.items()
        ]
        for run in self._runs():
            start = run[0].site.call.start
            define = next((span for span in defines if span.holds(start)), None)
            is_long = any(b"\n" in copy for _, copies, _ in run for copy in copies)
            gap = b" \\" + text.newline if define else text.newline * (1 + is_long)
            gap += text.indent(start) or (b"  " if define else b"")
            by_range = zip_longest(*(copies for _, copies, _ in run), fillvalue=b"")
            own = [Edit(start, start, b"".join(copy + gap for copies in by_range for copy in copies if copy))]
            if define and not text.starts_line(start):
                own.insert(0, Edit(start, start, gap))
            own += [Edit(*site.span, last) for site, _, last in run]
            (defines[define] if define else edits).extend(own)
        for span, own in defines.items():
            if own:
                start = next(item.start for item in text.directives if item.end == span.end)
                edited = splice(text.data, own, start, span.end)
                define_text = with_aligned_splices(edited.rstrip(), text.newline) + edited[len(edited.rstrip()) :]
                edits.append(Edit(start, span.end, define_text))
        return splice(text.data, flatten(text.data, edits))

    def _runs(self) -> list[list[_Copies]]:
        """Calls of one line each that follow one another, as for the types of an operator, are copied as a block."""
        runs: list[list[_Copies]] = []
        expected = None  # the line and the head of a call that would continue the run
        for start, copies in sorted(self._copies.items()):
            name, _, arguments, _ = copies.site.call
            head = self._macros.code[start : arguments[0].end] if len(arguments) > 1 else name
            if expected != (self._text.line_start(start), head) or b"\n" in copies.earlier[0]:
                runs.append([])
            runs[-1].append(copies)
            expected = self._text.next_line(start), head
        return runs


def divided_call(index: Index, call: RegisteringCall, move: OperatorMove) -> Iterator[Edit]:
    """Raises `NotDivisible`."""
    text = index.includes.parse(call.path).text
    if not call.is_single or call.signature.until:
        raise NotDivisible("code registers it in a list of kernels, or with a closed range", call.path, call.position)
    starts = [since for since, _ in move.ranges(call.signature)]
    numbers = list(re.compile(rb"(?<=[<(])\s*%d\b" % starts[0]).finditer(text.code, *call.span))
    line = Span(text.line_start(call.span.start), text.code.find(b";", call.span.end) + 1)
    is_statement = text.code.endswith((b";", b"{", b"}"), 0, text.previous_code(line.start))
    closed = [other for other in index.calls.read if other.signature.until and _differ_only_in_range(call, other)]
    is_plain = len(numbers) == 1 and is_statement and _PLAIN.fullmatch(text.code, line.start, call.span.start)
    if not closed or not is_plain:
        cause = "no versioned form of this call registers the same kernel, or its statement is not plain"
        raise NotDivisible(cause, call.path, call.position)
    for function in (call.function, closed[-1].function):
        if misuse := _odd_use_of_version(index, function, call):
            raise NotDivisible(misuse, call.path, call.position)
    callee, versioned = (read_call(item.function.rest).name for item in (call, closed[-1]))
    name = text.code.find(callee, call.span.start)
    for since, following in pairwise(starts):
        edits = [
            Edit(name, name + len(callee), versioned),
            Edit(*numbers[0].span(), b"%d, %d" % (since, following - 1)),
        ]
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


def _differ_only_in_range(call: RegisteringCall, other: RegisteringCall) -> bool:
    """Whether their functions have the same body, but for the range."""
    bodies = {_VERSIONS.sub(b"", squeeze(item.function.rest.partition(b"{")[2])) for item in (call, other)}
    return len(bodies) == 1 and call.signature[:3] == other.signature[:3]
