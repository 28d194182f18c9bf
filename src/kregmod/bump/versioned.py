"""Finds the versioned form of a macro that defines kernels, or writes one beside it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.conditions import can_hold, covers
from kregmod.cpp.includes import Includes
from kregmod.cpp.macros import Macro
from kregmod.cpp.text import Span, Text, show, squeeze
from kregmod.cpp.tokens import level_end, list_items
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.definitions.macros import base_macros
from kregmod.kernels.types.declarations import statement_end

_CALL = re.compile(rb"[\s;]*(\w+)\s*(?=\()")
_OPEN_BASE = re.compile(rb"ONNX_OPERATOR_(?!VERSIONED_)(\w*KERNEL_EX)")
_SINCE = 2  # the place of the version among the arguments of ONNX Runtime's macros
_FIRST, _LAST = b"900001", b"900002"  # stand for a range while macros are compared
# `template <> Status Abs<T>::Compute(`, or its explicit instantiation: neither declares a name that a definition needs
_MEMBER_SPECIALIZATION = re.compile(rb"\s*template(?:\s*<\s*>|\s+\w)[^{};(]*::\s*\w+\s*\(")
BaseCall = tuple[bytes, ...]  # the name and the arguments, without white space; or other code, alone


class WrittenCall(NamedTuple):
    name: bytes
    start: int
    arguments: list[Span]  # without the white space around them
    end: int  # after a `;` that follows at once


class VersionSite(NamedTuple):
    """A version, as the argument of a macro."""

    call: WrittenCall
    place: int

    @property
    def span(self) -> Span:
        return self.call.arguments[self.place]

    def joined(self, number: int) -> "VersionSite":
        """With so many arguments as one, such as the start and the end of a closed range."""
        arguments, part = list(self.call.arguments), slice(self.place, self.place + number)
        arguments[part] = [Span(self.span.start, arguments[part][-1].end)]
        return VersionSite(self.call._replace(arguments=arguments), self.place)

    def copied(self, text: Text, name: bytes, argument: bytes) -> bytes:
        """The call under another name, with another text for the version. Lines that hang on its bracket move along."""
        old_name, start, arguments, end = self.call
        edits = [Edit(start, start + len(old_name), name), Edit(*self.span, argument)]
        first, *others = splice(text.data, edits, start, end).split(b"\n")
        column = arguments[0].start - text.line_start(start)
        if arguments[0].start < text.next_line(start):
            shifted = b" " * (column + len(name) - len(old_name))
            others = [shifted + line[column:] if line.startswith(b" " * column) else line for line in others]
        return b"\n".join([first, *others])


def macro_call_at(code: bytes, start: int) -> WrittenCall | None:
    """`code` has no line splices."""
    found = _CALL.match(code, start)
    if not found:
        return None
    end = level_end(code, found.end() + 1)
    arguments = []
    for first, last in list_items(code, found.end() + 1, end, b"()"):
        text = code[first:last]
        arguments.append(Span(last - len(text.lstrip()), first + len(text.rstrip())))
    return WrittenCall(found[1], found.start(1), arguments, end + 1 + code.startswith(b";", end + 1))


def with_aligned_splices(define: bytes, newline: bytes) -> bytes:
    """A `#define` with its backslashes in one column."""
    *lines, last = [line.rstrip().removesuffix(b"\\").rstrip() for line in define.split(b"\n")]
    width = max(map(len, [*lines, last]))
    return newline.join([*(line.ljust(width) + b" \\" for line in lines), last])


class NotDivisible(Exception):
    """Its arguments are the cause and, if that has a place of its own, a path and a position."""


class VersionedMacros:
    """For one file. `added` has the text of each new macro, by the offset of the #define that it goes above."""

    def __init__(self, includes: Includes, path: str) -> None:
        self.added: dict[int, list[bytes]] = defaultdict(list)
        self._file = includes.parse(path)
        self.text = self._file.text
        self.own = includes.macros_in(path)
        self._includes = includes
        self._reachable = includes.reachable(path)
        self._headers = includes.macros(path)
        self._written: dict[tuple[Macro, int], bytes] = {}
        code = bytearray(self.text.code)
        for macro in self.own:
            code[macro.span.start : macro.span.end] = (macro.body or b"").ljust(macro.span.end - macro.span.start)
        self.code = bytes(code).replace(b"\\", b" ")  # with the bodies of the macros

    def _find(self, name: bytes, use: int) -> Macro | None:
        """The one macro that a name means at an offset."""
        own = [macro for macro in self.own if macro.name == name]
        guards = self._file.build_guards_at(use)
        above = [macro for macro in own if macro.span.start < use and can_hold(macro.guards + guards)]
        if own:
            return above[-1] if above and above[-1].body and covers(above[-1].guards, guards) else None
        headers = self._includes.definers.get(name, set()).intersection(self._reachable)
        found = [macro for path in headers for macro in self._includes.macros_in(path) if macro.name == name]
        return found[0] if len({macro.directive for macro in found}) == 1 and covers(found[0].guards, guards) else None

    def _base_calls(
        self, name: bytes, arguments: list[bytes], use: int, outer: tuple[bytes, ...] = ()
    ) -> Iterator[BaseCall]:
        """The calls of ONNX Runtime's own macros that a call comes to, and its other statements."""
        macro = self._find(name, use) if name not in outer else None
        if name in base_macros():
            yield (name, *map(squeeze, arguments))
        elif macro is None or macro.parameters is None or not macro.accepts(arguments):
            yield (name,)
        else:
            body = b"".join(macro.substitute(arguments, bytes))
            for statement in _statements_in(body, Span(0, len(body))):
                if isinstance(statement, Span):
                    yield (body[slice(*statement)],)
                else:
                    inner = [body[start:end] for start, end in statement.arguments]
                    yield from self._base_calls(statement.name, inner, use, (*outer, name))

    def _calls_with(self, site: VersionSite, versions: Sequence[bytes], use: int, name: bytes = b"") -> list[BaseCall]:
        """What the call comes to with these in place of its version, and perhaps under another name."""
        arguments = [self.code[start:end] for start, end in site.call.arguments]
        arguments[site.place : site.place + 1] = versions
        return list(self._base_calls(name or site.call.name, arguments, use))

    def require_plain(self, site: VersionSite, use: int, versions: int, *, is_open: bool) -> None:
        """The shape that can stand for another range: definitions that have the versions as theirs, and nowhere else.

        With an open range, specializations of members may follow the first definition. They are not copied.
        """
        name, marks = show(site.call.name), (_FIRST, _LAST)[:versions]
        for number, base in enumerate(self._calls_with(site, marks, use)):
            has_range = base[1 + _SINCE : 1 + _SINCE + versions] == marks and (
                not is_open or _OPEN_BASE.fullmatch(base[0])
            )
            is_passed_over = is_open and (len(base) > 1 or (number and _MEMBER_SPECIALIZATION.match(base[0])))
            if not has_range and not is_passed_over:
                raise NotDivisible(f"`{name}` expands to more than definitions: `{show(base[0])[:60]}`")
            if sum(map(b" ".join(base).count, marks)) > (versions if has_range else 0):
                raise NotDivisible(f"`{name}` uses the version for more than a kernel's range")

    def _closed_calls(self, site: VersionSite, use: int) -> list[BaseCall]:
        """What the versioned form has to come to."""
        return sorted(
            (b"ONNX_OPERATOR_VERSIONED_" + kind[1], *base[1 : 2 + _SINCE], _LAST, *base[2 + _SINCE :])
            for base in self._calls_with(site, [_FIRST], use)
            if base[1 + _SINCE : 2 + _SINCE] == (_FIRST,) and (kind := _OPEN_BASE.fullmatch(base[0]))
        )

    def versioned(self, site: VersionSite, use: int) -> bytes:
        """The macro that takes an end after the version, and defines the same kernels and nothing else."""
        name, wanted = site.call.name, self._closed_calls(site, use)
        if name in base_macros() and wanted:
            return wanted[0][0]
        for other in sorted(self._headers.by_name.keys() - base_macros()):
            if wanted and b"VER" in other and sorted(self._calls_with(site, [_FIRST, _LAST], use, other)) == wanted:
                return other
        macro = self._find(name, use)
        if not wanted or macro not in self.own or macro is None or macro.is_variadic:
            raise NotDivisible(f"`{show(name)}` has no versioned form, and is no plain macro of this file")
        if (macro, site.place) not in self._written:
            self._written[macro, site.place] = self._write(macro, site.place, use)
        return self._written[macro, site.place]

    def _write(self, macro: Macro, place: int, use: int) -> bytes:
        """Of the macro's calls, the versioned form has those that define a kernel with an open range."""
        text, parameters = self.text, list(macro.parameters or ())
        end = next(word for word in (b"end_version", b"last_version", b"until_version") if word not in macro.words)
        calls = [call for call in _statements_in(self.code, macro.span) if isinstance(call, WrittenCall)]
        lines = []
        for site in self.sites(calls, {parameters[place]}):
            if self._closed_calls(site, use):
                copy = site.copied(text, self.versioned(site, use), b"%b, %b" % (parameters[place], end))
                lines.append((text.indent(site.call.start) or b"  ") + copy)
        if not lines:
            raise NotDivisible(f"`{show(macro.name)}` does not pass the version on as it is")
        name = macro.name + b"_VERSIONED"
        while name in self._headers or name in self._written.values() or re.search(rb"\b%b\b" % name, text.data):
            name += b"_RANGE"
        parameters.insert(place + 1, end)
        define = b"\n".join([b"#define %b(%b)" % (name, b", ".join(parameters)), *lines])
        start = next(item.start for item in text.directives if item.end == macro.span.end)
        self.added[text.line_start(text.lead_start(start))].append(with_aligned_splices(define, text.newline))
        return name

    def sites(self, calls: Iterable[WrittenCall], versions: set[bytes]) -> Iterator[VersionSite]:
        """The arguments that are one of these."""
        for call in calls:
            for place, (start, end) in enumerate(call.arguments):
                if self.code[start:end] in versions:
                    yield VersionSite(call, place)


def _statements_in(code: bytes, span: Span) -> Iterator[WrittenCall | Span]:
    """Of a body: the macro calls that are statements of their own, and the others."""
    position = span.start
    while code[position : span.end].strip(b"; \t\r\n"):
        call = macro_call_at(code, position)
        end = call.end if call else statement_end(code, position)
        yield call if call and end <= span.end else Span(position, min(end, span.end))
        position = end
