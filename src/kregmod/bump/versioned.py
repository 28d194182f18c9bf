"""Finds the versioned form of a macro that defines kernels, or writes one beside it."""

import re
from collections.abc import Container, Iterator
from functools import partial
from typing import NamedTuple

from kregmod.cpp.conditions import covers
from kregmod.cpp.expansion import Expander, ExpansionError
from kregmod.cpp.includes import Includes
from kregmod.cpp.macros import Macro, MacroTable
from kregmod.cpp.text import MAX_EXPANSION_BYTES, Span, Text, show, squeeze
from kregmod.cpp.tokens import level_end, list_items
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.definitions.macros import base_macros
from kregmod.kernels.types.declarations import statement_end
from kregmod.sync.steps import Declined
from kregmod.workspace.memo import remembered

_MACRO_CALL = re.compile(rb"\b([A-Z][A-Z0-9]*_\w+|[A-Z]{3,})\s*\(\s*")
_DEFINITION = re.compile(rb"ONNX_OPERATOR_\w*KERNEL_EX\s*\(")
# These stand for the versions while macros are compared. Each has the start of a definition with that range.
_ONE_VERSION, _TWO_VERSIONS = b"900001", b"900001,900002"
_STAND_IN = re.compile(rb"90000[12]")
_OPEN = re.compile(rb"(ONNX_OPERATOR_)(?!VERSIONED_)(\w+\(\w+,\w+,)900001,")
_CLOSED = re.compile(rb"ONNX_OPERATOR_VERSIONED_\w+\(\w+,\w+,900001,900002,")
# `template <> Status Abs<T>::Compute(`, or its explicit instantiation: neither declares a name that a definition needs
_MEMBER_SPECIALIZATION = re.compile(rb"template(?:\s*<\s*>|\s+\w)[^{};(]*::\s*\w+\s*\(")


class VersionSite(NamedTuple):
    """A version, as the argument of a macro."""

    name: bytes
    start: int
    first_argument: int
    end: int  # after a `;` that follows the call at once
    version: Span
    place: int  # among the arguments

    def copied(self, text: Text, name: bytes, version: bytes) -> bytes:
        """The call under another name, with another text for the version. Lines that hang on its bracket move along."""
        start = self.start
        copy = name + splice(text.data, [Edit(*self.version, version)], start + len(self.name), self.end)
        if self.first_argument >= text.next_line(start):
            return copy
        margin = b"\n".ljust(1 + self.first_argument - text.line_start(start))
        return copy.replace(margin, b"\n".ljust(len(margin) + len(name) - len(self.name)))


def with_aligned_splices(define: bytes, newline: bytes) -> bytes:
    """A `#define` with its backslashes in one column."""
    lines = [line.rstrip().removesuffix(b"\\").rstrip() for line in define.split(b"\n")]
    width = max(map(len, lines))
    return (b" \\" + newline).join(line.ljust(width) for line in lines).rstrip()


class VersionedMacros:
    """For one file. `edits` add the macros that had to be written.

    `use` is the offset at which a call is expanded, which differs from its own if it stands in a macro.
    """

    def __init__(self, includes: Includes, path: str) -> None:
        self.edits: list[Edit] = []
        self._file = includes.parse(path)
        self.text = self._file.text
        self._own = MacroTable(self._file)
        self._includes = includes
        self._reachable = set(includes.reachable(path))
        self._names = base_macros().union(includes.macros(path).by_name)
        self._written: dict[tuple[Macro, int], bytes] = {}
        bodies = [Edit(*macro.span, macro.body) for macro in self._own.own if macro.body]
        self.code = splice(self.text.code, bodies).replace(b"\\", b" ")  # at the same offsets

    def sites(self, versions: Container[bytes], *span: int) -> Iterator[VersionSite]:
        """The arguments that are one of these, in a span or in the whole file."""
        code = self.code
        for call in _MACRO_CALL.finditer(code, *span):
            closing = level_end(code, call.end())
            end = closing + 1 + code.startswith(b";", closing + 1)
            for place, (first, last) in enumerate(list_items(code, call.end(), closing, b"()")):
                if (version := code[first:last].strip()) in versions:
                    start = code.index(version, first)
                    yield VersionSite(call[1], *call.span(), end, Span(start, start + len(version)), place)

    @remembered
    def _find(self, use: int, name: bytes) -> Macro | None:
        """The one macro that a name means, other than those of ONNX Runtime that make a definition."""
        if name in base_macros():
            return None
        if self._own.candidates(name, use):
            return self._own.definition(name, use)
        headers = self._reachable.intersection(self._includes.definers.get(name, ()))
        found = [macro for path in headers for macro in self._includes.macros_in(path) if macro.name == name]
        is_certain = len({macro.directive for macro in found}) == 1
        return found[0] if is_certain and covers(found[0].guards, self._file.build_guards_at(use)) else None

    def _statements(self, site: VersionSite, name: bytes, versions: bytes, use: int) -> Iterator[bytes]:
        """What the call comes to under this name and with these versions. A definition has no white space."""
        arguments = splice(self.code, [Edit(*site.version, versions)], site.first_argument, site.end)
        try:
            code = Expander(MAX_EXPANSION_BYTES).expand(name + b"(" + arguments, partial(self._find, use))
        except ExpansionError:
            code = name
        while code := code.lstrip(b"; \t\r\n"):
            definition = _DEFINITION.match(code)
            end = level_end(code, definition.end()) + 1 if definition else statement_end(code, 0)
            yield squeeze(code[:end]) if definition else code[:end]
            code = code[end:]

    def require_plain(self, site: VersionSite, use: int, *, has_end: bool, is_open: bool) -> None:
        """The shape that can stand for another range: definitions that have the versions as theirs, and nowhere else.

        With an open range, other definitions and, after the first, specializations of members are not copied.
        """
        name = show(site.name)
        versions, with_range = (_TWO_VERSIONS, _CLOSED) if has_end else (_ONE_VERSION, _OPEN)
        for number, statement in enumerate(self._statements(site, site.name, versions, use)):
            may_stay = _DEFINITION.match(statement) or (number and _MEMBER_SPECIALIZATION.match(statement))
            if not (with_range.match(statement) or (is_open and may_stay)):
                raise Declined(f"`{name}` expands to more than definitions: `{show(statement)[:60]}`")
            if _STAND_IN.search(with_range.sub(b"", statement, count=1)):
                raise Declined(f"`{name}` uses the version for more than a kernel's range")

    def _closed(self, site: VersionSite, use: int) -> list[bytes]:
        """What the versioned form has to come to."""
        definitions = filter(_OPEN.match, self._statements(site, site.name, _ONE_VERSION, use))
        return sorted(_OPEN.sub(rb"\1VERSIONED_\g<2>900001,900002,", item) for item in definitions)

    def versioned(self, site: VersionSite, use: int) -> bytes:
        """The macro that takes an end after the version, and defines the same kernels and nothing else."""
        wanted = self._closed(site, use)
        for other in sorted(name for name in self._names if b"VER" in name):
            if sorted(self._statements(site, other, _TWO_VERSIONS, use)) == wanted:
                return other
        macro = self._own.definition(site.name, use)
        if not macro or not macro.parameters or macro.is_variadic:
            raise Declined(f"`{show(site.name)}` has no versioned form, and is no plain macro of this file")
        if (macro, site.place) not in self._written:
            self._written[macro, site.place] = self._write(macro, list(macro.parameters), site.place, use)
        return self._written[macro, site.place]

    def _write(self, macro: Macro, parameters: list[bytes], place: int, use: int) -> bytes:
        """Of the macro's calls, the versioned form has those that define a kernel with an open range."""
        text, version = self.text, parameters[place]
        end = next(word for word in (b"end_version", b"last_version", b"until_version") if word not in macro.words)
        parameters[place] += b", " + end
        lines = [
            (text.indent(site.start) or b"  ") + site.copied(text, self.versioned(site, use), parameters[place])
            for site in self.sites([version], *macro.span)
            if self._closed(site, use)
        ]
        if not lines:
            raise Declined(f"`{show(macro.name)}` does not pass the version on as it is")
        name = macro.name + b"_VERSIONED"
        while name in self._names or re.search(rb"\b%b\b" % name, text.data):
            name += b"_RANGE"
        self._names.add(name)
        define = b"\n".join([b"#define %b(%b)" % (name, b", ".join(parameters)), *lines])
        above = text.line_start(text.lead_start(text.directives_in(0, macro.span.start)[-1].start))
        self.edits.append(Edit(above, above, with_aligned_splices(define, text.newline) + 2 * text.newline))
        return name
