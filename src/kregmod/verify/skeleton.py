"""Reduces a provider file to what decides which classes its tables name, so that it compiles without any SDK.

Entries, declarations and macros keep their own text, and the compiler resolves them. The entry template
becomes a variable template: it is looked up and specialized like the function, but costs almost nothing to
instantiate. Each use of a table becomes a labelled pointer, which the assembly then shows.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kregmod.cpp.conditions import IDENTIFIER, without_calls
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.preprocessor import CONDITIONAL, OPENING, condition_of
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import Directive, Span, show
from kregmod.kernels.hiding import hidden_name
from kregmod.kernels.lookup import Lookup
from kregmod.kernels.model import Kernel, Reference, Table
from kregmod.kernels.source import Source
from kregmod.verify.results import CannotTell

PROBE = re.compile(r"kregmod_probe_(\d+)_")


class Skeleton(NamedTuple):
    text: bytes
    owners: list[str]  # for each probe, the function that it stands in


def setting_name(macro: str, defined_here: Collection[str]) -> str:
    """Macros from outside get a prefix, so that `_WIN32` or `__GNUC__` can be set like any other."""
    return macro if macro in defined_here else f"KREGMOD_{macro}"


def owner_name(source: Source, function: Function | None, table: Table | None = None) -> str:
    if function is None:
        return show(table.name) if table else "code outside functions"
    namespace = source.outline.namespace_at(function.item.start)
    return (f"{show_namespace(namespace)}::" if namespace else "") + show(function.full_name)


def _within(namespace: Namespace, text: bytes) -> bytes:
    return b"".join(b"namespace %b { " % name for name in namespace) + text + b" }" * len(namespace)


def _call(kernel: Kernel) -> bytes:
    return b"%b(%b)" % (kernel.macro, kernel.arguments)


class SkeletonBuilder:
    def __init__(self, source: Source, path: str, defined_here: Collection[str]) -> None:
        self._source = source
        self._path = path.encode(errors="replace").replace(b"\\", b"/").replace(b'"', b"'")
        self._defined_here = defined_here
        self._lookup = Lookup(source)
        self._pieces: list[tuple[int, bytes]] = []
        self._owners: list[str] = []
        self._bodies: dict[Span, list[int]] = {}

    def build(self) -> Skeleton:
        source = self._source
        self._require_understood()
        self._add_directives()
        self._add_namespaces()
        for declaration in source.declarations:
            self._add(declaration.start, source.text.code[declaration.start : declaration.end])
        for name in source.support_names:
            if name.specialization:
                self._add(name.start, b"template <> char %b<void>[1] = {};" % source.template)
        for reference in source.references:
            self._add_reference(reference)
        self._add_tables()
        for body, offsets in self._bodies.items():
            self._add_function(body, offsets)
        self._pieces.sort(key=lambda piece: piece[0])
        # With #line, an error names the place in the real file.
        lines = [b"#line %d\n%b" % (source.text.position(offset)[0], text) for offset, text in self._pieces]
        return Skeleton(b"\n".join([*self._prelude(), b'#line 1 "%b"' % self._path, *lines, b""]), self._owners)

    def _doubt(self, offset: int, cause: str) -> CannotTell:
        return CannotTell(f"line {self._source.text.position(offset)[0]}: {cause}")

    def _require_understood(self) -> None:
        source = self._source
        for problem in source.unread:
            raise self._doubt(problem.offset, problem.cause)
        for table in source.tables:
            if source.outline.doubtful_from < table.start:
                raise self._doubt(source.outline.doubtful_from, "this #if opens or closes a namespace")
            for entry in table.entries:
                if entry.kind == "other":
                    raise self._doubt(entry.start, f"`{show(entry.spelling)}` needs the real headers")
            for directive in source.text.directives_in(*table.initializer):
                if directive.name == b"include":
                    raise self._doubt(directive.start, "the table includes another file")
            if hidden := hidden_name(source, self._lookup, table):
                raise self._doubt(hidden.offset, hidden.cause)

    def _add(self, offset: int, text: bytes) -> None:
        self._pieces.append((offset, text))

    def _add_statement(self, offset: int, text: bytes) -> None:
        """A statement that may stand in a function, which the skeleton then needs too."""
        self._add(offset, text)
        if body := self._source.outline.body_at(offset):
            self._bodies.setdefault(body, []).append(offset)

    def _add_directives(self) -> None:
        text = self._source.text
        for directive in text.directives:
            if directive.name in CONDITIONAL:
                self._add(directive.start, self._conditional(directive))
            elif directive.name in (b"define", b"undef") or b"_macro" in directive.body:  # push_macro, pop_macro
                self._add(directive.start, text.data[directive.start : directive.end])

    def _conditional(self, directive: Directive) -> bytes:
        if directive.name in (b"else", b"endif"):
            return b"#" + directive.name
        condition = without_calls(condition_of(directive))
        renamed = IDENTIFIER.sub(lambda macro: setting_name(macro[0], self._defined_here), condition)
        return (b"#if " if directive.name in OPENING else b"#elif ") + renamed.encode()

    def _add_namespaces(self) -> None:
        outline, code = self._source.outline, self._source.text.code
        for block in outline.blocks:
            if not block.linkage:
                self._add(block.head, code[block.head : block.open + 1])
                self._add(outline.closing[block.open], b"}")
        for using in outline.usings:
            if not outline.body_at(using.start):
                self._add_using(using.start, using.end, using.target)

    def _add_using(self, start: int, end: int, target: bytes) -> None:
        """A namespace that neither the file nor a kernel header opens holds nothing that matters here."""
        if self._lookup.knows_namespace(target, self._source.outline.namespace_at(start)):
            self._add(start, self._source.text.code[start:end])

    def _add_reference(self, reference: Reference) -> None:
        source, start = self._source, reference.start
        if reference.kernel is None:
            raise self._doubt(start, "this macro may name any kernel")
        name, template = _call(reference.kernel), source.template
        specialization = b"template <> char %b<%b>[1] = {};" % (template, name)
        head = b"" if reference.local else source.text.code[source.outline.statement_start(start) : start]
        if reference.role == "alias":
            statement = b"".join((head + source.text.code[start : source.text.code.find(b";", start)]).split())
            self._add_statement(
                start, b"using %b = struct kregmod_%b;" % (name, hashlib.sha256(statement).hexdigest()[:16].encode())
            )
        elif reference.role != "use":
            defines = reference.role == "definition" and not reference.local
            self._add_statement(start, b"%b %b; %b" % (reference.keyword, name, specialization * defines))
        elif re.fullmatch(rb"template\s*<\s*>[^()]*\b%b\s*<\s*" % template, head):
            self._add(start, specialization)
        else:
            argument = b"%b %b%b" % (reference.keyword, source.text.qualifier_before(start), name)
            single = b"kregmod_single_%d" % len(self._owners)
            self._add_statement(start, b"static const void* const %b[] = {%b<%b>};" % (single, template, argument))
            self._add_probe(start, single, owner_name(source, source.function_at(start)))

    def _add_tables(self) -> None:
        source = self._source
        probed = set()
        for table in source.tables:
            self._add_statement(table.start, b"static const void* const %b[] = {" % table.name)
            position = table.initializer.start + 1
            for start, end, _, _ in (
                *source.text.directives_in(*table.initializer),
                Directive(table.initializer.end, 0, b"", b""),
            ):
                self._add(position, source.text.code[position:start])
                position = end
            self._add(table.initializer.end, b";")
            uses = [use for use in source.uses(table).found if not use.asserted]
            for use in uses:
                if use.start not in probed and not table.initializer.holds(use.start):
                    probed.add(use.start)
                    self._add_probe(use.start, use.qualifier + table.name, owner_name(source, use.function, table))
            if not uses:
                self._add_probe(table.end - 1, table.name, f"{show(table.name)} (not used in this file)")

    def _add_probe(self, offset: int, table: bytes, owner: str) -> None:
        probe = b"static const void* const kregmod_probe_%d_[] __attribute__((used)) = {%b};"
        self._add_statement(offset, probe % (len(self._owners), table))
        self._owners.append(owner)

    def _add_function(self, body: Span, offsets: list[int]) -> None:
        source, outline = self._source, self._source.outline
        branches_at = source.preprocessor.branches_at
        if branches_at(body.start) != branches_at(body.end):
            raise self._doubt(body.start, "an #if divides the head of the function")
        function = source.function_at(offsets[0])
        lexical = outline.namespace_at(body.start)
        entered = self._lookup.function_context(function, lexical)[len(lexical) :]
        head, _, tail = _within(
            entered, b"__attribute__((used)) void kregmod_function_%d() {@}" % body.start
        ).partition(b"@")
        self._add(body.start, head)
        self._add(body.end - 1, tail)
        usings = [using for using in outline.usings if body.holds(using.start)]
        for using in usings:
            self._add_using(*using)
        places = offsets + [using.start for using in usings]
        for brace in re.compile(rb"\{").finditer(outline.structure, body.start + 1, body.end):
            block = Span(brace.start(), outline.closing[brace.start()])
            if any(map(block.holds, places)) and branches_at(block.start) == branches_at(block.end):
                self._add(block.start, b"{")
                self._add(block.end, b"}")

    def _prelude(self) -> Iterator[bytes]:
        """What the headers provide: namespaces, the entry templates, macros and declarations."""
        source = self._source
        files = (*source.headers, source)
        inline = {block.path for file in files for block in file.outline.blocks if block.inline}
        for namespace in sorted(self._lookup.namespaces):
            if all(namespace):
                yield _within(namespace[:-1], b"inline " * (namespace in inline) + _within(namespace[-1:], b""))
        homes = {name.namespace for file in files for name in file.support_names if name.name == source.template}
        for namespace in sorted(homes or {()}):
            yield _within(namespace, b"template <class> char %b[1];" % source.template)
        defined = set()
        for macro in (macro for header in source.headers for macro in header.macros.exported):
            if macro.name in source.macros.naming or source.macros.is_class_name(macro.name):
                defined.add(macro.name)
                parameters = b"" if macro.parameters is None else b"(%b)" % b",".join(macro.parameters)
                yield b"#define %b%b %b" % (macro.name, parameters, b" ".join((macro.body or b"").split()))
        named = [kernel for file in files for kernel in _kernels(file)]
        yield from _stand_in_macros({kernel.macro: kernel for kernel in named if kernel.macro not in defined})
        kernels = {kernel.key: kernel for kernel in named}
        for header in source.headers:
            for key, places in Lookup(header).declared.items():
                for place in places:
                    yield _within(place.namespace, b"%b %b;" % (place.keyword or b"class", _call(kernels[key])))


def _kernels(file: Source) -> Iterator[Kernel]:
    yield from (declaration.kernel for declaration in file.declarations)
    yield from (reference.kernel for reference in file.references if reference.kernel)
    yield from (entry.kernel for table in file.tables for entry in table.entries if entry.kernel)


def _stand_in_macros(named: dict[bytes, Kernel]) -> Iterator[bytes]:
    """Class-name macros whose header is not in the tree paste their arguments in order."""
    for macro, kernel in sorted(named.items()):
        parameters = [b"p%d" % index for index in range(kernel.arguments.count(b",") + 1)]
        family = macro if b":" in kernel.key else b"kernel"
        yield b"#define %b(%b) %b" % (macro, b",".join(parameters), b"##_##".join([family, *parameters]))
