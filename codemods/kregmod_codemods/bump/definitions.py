"""Divides the open ranges of one file's definitions, where their version is written: in a call, or in a macro."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from kregmod.cpp.spans import Span
from kregmod.engine.edits import Edit, flatten, splice
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod_codemods.bump.behind import OperatorMove
from kregmod_codemods.bump.layout import WrittenCall, copied, macro_call_at, with_aligned_splices
from kregmod_codemods.bump.messages import NOT_BUMPED, Held
from kregmod_codemods.bump.twins import NoTwin, Twins

_MARK = 800_000  # each version in the file is replaced by a number from here on, to see which kernels it reaches
_MACRO = re.compile(rb"\b[A-Z][A-Z0-9]*_\w+(?=\s*\()|\b[A-Z]{3,}(?=\s*\()")


class _VersionSite(NamedTuple):
    """A version, as the argument of a macro."""

    call: WrittenCall
    place: int


class DefinitionFile:
    def __init__(self, index: Index, path: str, moves: Sequence[OperatorMove]) -> None:
        self.path = path
        self._twins = Twins(index.includes, path)
        self._text = self._twins.text
        self._copies: dict[int, tuple[_VersionSite, list[bytes], int]] = {}  # by the start of the call
        versions = {b"%d" % (item.signature.since or 0) for move in moves for item in move.definitions}
        self._sites = list(self._sites_of(versions))
        marks = sorted(
            Edit(*site.call.arguments[site.place], b"%d" % (_MARK + number)) for number, site in enumerate(self._sites)
        )
        self._reached: dict[int, list[Definition]] = defaultdict(list)  # by the number of the site
        for item in index.definitions.of_text(path, splice(self._text.data, marks)):
            if (item.signature.since or 0) >= _MARK and item.signature.until is None:
                self._reached[(item.signature.since or 0) - _MARK].append(item)

    def _sites_of(self, versions: set[bytes]) -> Iterator[_VersionSite]:
        code = self._twins.code
        for name in _MACRO.finditer(code):
            call = macro_call_at(code, name.start())
            for place, span in enumerate(call.arguments if call else ()):
                if call and code[span.start : span.end] in versions:
                    yield _VersionSite(call, place)

    def divide(self, move: OperatorMove) -> None:
        """Raises `Held`."""
        missing = {item.signature for item in move.definitions if item.path == self.path}
        wanted = set(missing)
        for number, reached in self._reached.items():
            site = self._sites[number]
            since = int(self._twins.code[slice(*site.call.arguments[site.place])])
            kernels = {item.signature._replace(since=since) for item in reached}
            if kernels.isdisjoint(wanted):
                continue
            place = self._text.position(site.call.name.start)
            if others := {
                item.signature.operator
                for item in reached
                if (item.signature.provider, item.signature.operator) != (move.provider, move.operator)
            }:
                raise Held(NOT_BUMPED, self.path, place, f"{move.operator}: this version is also that of {min(others)}")
            try:
                self._copy(site, move.starts(since), min(self._offset(item) for item in reached))
            except NoTwin as cause:
                raise Held(NOT_BUMPED, self.path, place, f"{move.operator}: {cause}") from None
            missing -= kernels
        if missing:
            raise move.held(NOT_BUMPED, f"its version is not written as a macro's argument in {self.path}")

    def _offset(self, definition: Definition) -> int:
        """Of the start of its line."""
        return sum(map(len, self._text.data.splitlines(keepends=True)[: definition.position[0] - 1]))

    def _copy(self, site: _VersionSite, starts: list[int], use: int) -> None:
        self._twins.require_plain(*site, use)
        twin = self._twins.twin(*site, use)
        ranges = [b"%d, %d" % (since, following - 1) for since, following in pairwise(starts)]
        copies = [copied(self._text, site.call, twin, site.place, versions) for versions in ranges]
        self._copies[site.call.name.start] = site, copies, starts[-1]

    def result(self) -> bytes:
        text = self._text
        defines: dict[Span, list[Edit]] = {macro.span: [] for macro in self._twins.own}
        edits = [
            Edit(offset, offset, b"".join(define + 2 * text.newline for define in added))
            for offset, added in self._twins.added.items()
        ]
        for run in self._runs():
            start = run[0][0].call.name.start
            define = next((span for span in defines if span.holds(start)), None)
            is_long = any(b"\n" in copy for _, copies, _ in run for copy in copies)
            gap = b" \\" + text.newline if define else text.newline * (1 + is_long)
            gap += text.indent(start) or (b"  " if define else b"")
            by_range = zip_longest(*(copies for _, copies, _ in run), fillvalue=b"")
            own = [Edit(start, start, b"".join(copy + gap for copies in by_range for copy in copies if copy))]
            if define and not text.starts_line(start):
                own.insert(0, Edit(start, start, gap))
            own += [Edit(*site.call.arguments[site.place], b"%d" % last) for site, _, last in run]
            (defines[define] if define else edits).extend(own)
        for span, own in defines.items():
            if own:
                start = next(item.start for item in text.directives if item.end == span.end)
                edited = splice(text.data, own, start, span.end)
                edits.append(
                    Edit(
                        start,
                        span.end,
                        with_aligned_splices(edited.rstrip(), text.newline) + edited[len(edited.rstrip()) :],
                    )
                )
        return splice(text.data, flatten(text.data, edits))

    def _runs(self) -> list[list[tuple[_VersionSite, list[bytes], int]]]:
        """Calls of one line each that follow one another, as for the types of an operator, are copied as a block."""
        runs: list[list[tuple[_VersionSite, list[bytes], int]]] = []
        for start, (site, copies, last) in sorted(self._copies.items()):
            earlier = runs[-1][-1][0].call if runs else None
            is_next = earlier and self._text.next_line(earlier.name.start) == self._text.line_start(start)
            if not (earlier and is_next and self._name(earlier) == self._name(site.call) and b"\n" not in copies[0]):
                runs.append([])
            runs[-1].append((site, copies, last))
        return runs

    def _name(self, call: WrittenCall) -> bytes:
        """With its first argument, unless that is all."""
        return self._twins.code[call.name.start : call.arguments[0].end if len(call.arguments) > 1 else call.name.end]
