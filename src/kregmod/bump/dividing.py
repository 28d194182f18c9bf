"""Divides open ranges, and repeats closed ones, where their version is written."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

from kregmod.bump.behind import OperatorMove
from kregmod.bump.versioned import VersionedMacros, VersionSite, with_aligned_splices
from kregmod.cpp.text import WORD, Directive, Span, end_of, show, squeeze
from kregmod.engine.edits import Edit, flatten, splice
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature
from kregmod.kernels.types.calls import RegisteringCall
from kregmod.kernels.types.declarations import NamedCode
from kregmod.kernels.types.evaluation import read_call
from kregmod.sync.steps import Declined
from kregmod.workspace.grouping import by_key, runs_of

_MARK = 800_000  # each version in the file is replaced by a number from here on, to see which kernels it reaches
_SECOND_NUMBER = re.compile(rb"(?:\s*,\s*\d+)?")
# `registry.Register(` or `ORT_RETURN_IF_ERROR(registry->Register(`: a statement that can stand several times
_PLAIN = re.compile(rb"\s*(?:[A-Z_]+\(\s*)?\w+(?:\.|->)Register\(\s*")
_VERSIONS = re.compile(rb"SinceVersion\(([^()]*)\)")


class _Copies(NamedTuple):
    site: VersionSite
    earlier: list[bytes]  # the calls for the earlier ranges
    last: bytes  # the versions of the last


class DefinitionFile:
    """`versions` are the first versions of the kernels that may be divided."""

    def __init__(self, index: Index, path: str, versions: set[bytes]) -> None:
        self._index = index
        self._path = path
        self._macros = VersionedMacros(index.includes, path)
        self._text = self._macros.text
        self._copies: list[_Copies] = []
        self._sites = dict(enumerate(self._macros.sites(versions), start=_MARK))
        marks = sorted(Edit(*site.version, b"%d" % mark) for mark, site in self._sites.items())
        marked = index.definitions.of_text(path, splice(self._text.data, marks))
        self._reached = by_key((item.signature.since, item) for item in marked)

    def divided(self, moves: list[OperatorMove]) -> bytes:
        """The file's new text. It is of no use if a move gets a refusal."""
        for move in moves:
            try:
                self._divide(move)
            except Declined as problem:
                move.refuse(problem.cause)
        data = self._text.data
        return splice(data, flatten(data, self._edits()))

    def _divide(self, move: OperatorMove) -> None:
        for call in move.calls:
            if call.path == self._path:
                self._macros.edits += _divided_call(self._index, call, move)
        missing = {item.signature for item in move.definitions if item.path == self._path}
        for mark, site in self._sites.items():
            reached = self._reached[mark]
            kernels = {self._unmarked(item.signature) for item in reached}
            if own := kernels & move.kernels:
                if others := [item.operator for item in kernels if not move.concerns(item)]:
                    raise Declined(f"its version is also that of {min(others)}")
                if reached[0].signature.until == mark:  # as a plugin's macro has it
                    move.one_version |= kernels
                self._copy(site, move, own.pop(), reached[0])
                missing -= kernels
        if missing:
            raise Declined("its version is not written as a macro's argument")

    def _edits(self) -> list[Edit]:
        text, edits = self._text, self._macros.edits
        in_defines: dict[Directive, list[Edit]] = defaultdict(list)
        for run in runs_of(sorted(self._copies, key=lambda item: item.site.start), self._continues):
            start = run[0].site.start
            copies = list(filter(None, chain(*zip_longest(*(item.earlier for item in run)))))
            own, gap = edits, text.newline * (1 + (b"\n" in copies[0])) + text.indent(start)
            if define := next((item for item in text.directives if item.start < start < item.end), None):
                own, gap = in_defines[define], b" \\\n" + (text.indent(start) or b"  ")
                copies = copies if text.starts_line(start) else [b"", *copies]
            own.append(Edit(start, start, gap.join(copies) + gap))
            own += [Edit(*site.version, last) for site, _, last in run]
        for (start, end, *_), own in in_defines.items():
            end = len(text.data[:end].rstrip())
            edits.append(Edit(start, end, with_aligned_splices(splice(text.data, own, start, end), text.newline)))
        return edits

    def _continues(self, one: _Copies, other: _Copies) -> bool:
        """Calls of one line each that follow one another, as for the types of an operator, are copied as a block."""
        heads = {self._macros.code[site.start : site.version.end].partition(b",")[0] for site in (one.site, other.site)}
        return len(heads) == 1 and self._text.line(other.site.end) == self._text.line(one.site.start) + 1

    def _unmarked(self, signature: Signature) -> Signature:
        since, until = (
            int(self._sites[version].version.of(self._macros.code)) if version in self._sites else version
            for version in signature[3:5]
        )
        return signature._replace(since=since, until=until)

    def _copy(self, site: VersionSite, move: OperatorMove, kernel: Signature, first: Definition) -> None:
        """`first` is the first definition that has its version from the site."""
        macros, is_open, has_one_version = self._macros, kernel.until is None, kernel in move.one_version
        use = len(b"".join(self._text.data.splitlines(keepends=True)[: first.position[0] - 1]))
        *earlier, last = [
            b"%d" % since if has_one_version or not until else b"%d, %d" % (since, until)
            for since, until in move.ranges(kernel)
        ]
        if has_end := not is_open and not has_one_version:
            start, end = site.version
            site = site._replace(version=Span(start, end_of(_SECOND_NUMBER, macros.code, end)))
        macros.require_plain(site, use, has_end=has_end, is_open=is_open)
        name = macros.versioned(site, use) if is_open else site.name
        self._copies.append(_Copies(site, [site.copied(self._text, name, text) for text in earlier], last))


def _divided_call(index: Index, call: RegisteringCall, move: OperatorMove) -> Iterator[Edit]:
    """Raises `Declined`."""
    text, (start, end) = index.includes.parse(call.path).text, call.span
    if not call.is_single or call.signature.until:
        raise Declined("code registers it in a list of kernels, or with a closed range")
    *earlier, (newest, _) = move.ranges(call.signature)
    numbers = list(re.compile(rb"(?<=[<(])\s*%d\b" % earlier[0][0]).finditer(text.code, start, end))
    line = text.line_start(start)
    closed = [other for other in index.calls.read if other.signature.until and _kernel_of(other) == _kernel_of(call)]
    if not closed or len(numbers) != 1 or not text.comes_after(line) or not _PLAIN.fullmatch(text.code, line, start):
        raise Declined("no versioned form of this call registers the same kernel, or its statement is not plain")
    callee, versioned = (_plain_callee(index, item.function, call.path) for item in (call, closed[-1]))
    name, number = text.code.find(callee, start), numbers[0].span()
    for since, until in earlier:
        edits = [Edit(name, name + len(callee), versioned), Edit(*number, f"{since}, {until}".encode())]
        yield Edit(line, line, splice(text.data, edits, line, text.code.find(b";", end) + 1) + text.newline)
    yield Edit(*number, b"%d" % newest)


def _plain_callee(index: Index, function: NamedCode, caller: str) -> bytes:
    """The name of a function that must work for any version, and pass it to `SinceVersion` alone."""
    name, body = read_call(function.rest).name, function.rest.partition(b"{")[2]
    versions = WORD.findall(b" ".join(_VERSIONS.findall(body)))
    if set(versions).intersection(WORD.findall(_VERSIONS.sub(b"", body))):
        raise Declined(f"`{show(name)}` uses the version for more than a kernel's range")
    if b"template" in function.head and function.path not in index.includes.below(caller):
        raise Declined(f"`{show(name)}` is a template that its own file instantiates explicitly, version by version")
    return name


def _kernel_of(call: RegisteringCall) -> object:
    """What it registers, but for the range."""
    return call.signature[:3], _VERSIONS.sub(b"", squeeze(call.function.rest.partition(b"{")[2]))
