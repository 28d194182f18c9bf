"""Reduces a file to what decides which classes its tables name, so that it compiles without any SDK.

Entries, declarations, macros, assertions and helpers keep their own text, and the compiler resolves them. Each usage
becomes a function that hands its table on; see support.h.
"""

import re
from binascii import hexlify
from collections.abc import Collection, Iterable, Iterator, Sequence

from kregmod.cpp.conditions import IDENTIFIER, read_condition
from kregmod.cpp.outline import Namespace, Using
from kregmod.cpp.preprocessor import CONDITIONAL, OPENING, condition_of
from kregmod.cpp.text import WORD, Directive, Span, show, squeeze
from kregmod.cpp.tokens import texts
from kregmod.kernels.model import Reference, Table
from kregmod.kernels.names.lookup import Lookup, hidden_name
from kregmod.kernels.source import Source, kernels_in
from kregmod.verify.helpers import Item, namespace_braces
from kregmod.verify.parts import MigratedParts, Usage, Version, class_name, is_specialization

_TEMPLATE = b"""constexpr int kregmod_home = %d;
template <class T> constexpr kregmod::Identity %b() { return {kregmod_home, kregmod::Spelling<T>()}; }"""
_SITE = b"constexpr int %b(int kregmod_probe, kregmod::Step kregmod_step) {"
_HAND_ON = b"if (kregmod_probe == %d) return kregmod_step(kregmod_probe, kregmod::ViewOf(%b));"
_SINGLE = b"constexpr kregmod::Entry %b[] = {%b<%b>};"
_SITE_END = b"return kregmod::Absent(kregmod_probe, kregmod_step); }"
_SPECIALIZATION = (
    b"template <> constexpr kregmod::Identity %b<%b>() { return {kregmod_home, kregmod::Spelling<%b>()}; }"
)


def within(namespace: Namespace, text: bytes) -> bytes:
    for name in reversed(namespace):
        text = b"namespace %b { %b }" % (name, text)
    return text


def setting_name(macro: str, unchanged: Collection[str]) -> str:
    """Macros from outside get a prefix, so that `_WIN32` or `__GNUC__` can be set like any other."""
    return macro if macro in unchanged else f"KREGMOD_SET_{macro}"


def describes_compiler(macro: str) -> bool:
    """A validator's header may ask what the compiler at hand can do."""
    return re.match(r"__(?:cpp_|cplusplus|GNUC|clang|has_)|_MSC_VER|_MSVC_LANG", macro) is not None


class Pieces:
    def __init__(self, version: Version, unchanged: Collection[str]) -> None:
        """It starts with the file's directives and namespaces. `unchanged` has the macros that keep their names."""
        self._version = version
        self._unchanged = unchanged
        self._pieces: list[tuple[int, bytes]] = []
        text, outline = version.text, version.source.outline
        for directive in text.directives:
            if directive.name in CONDITIONAL:
                self.add(directive.start, self._conditional(directive))
            elif directive.name in (b"define", b"undef") or b"_macro" in directive.body:  # push_macro, pop_macro
                self.add(directive.start, text.data[directive.start : directive.end])
        for start, end in namespace_braces(outline):
            self.add(start, text.code[start:end])

    def add(self, offset: int, text: bytes) -> None:
        self._pieces.append((offset, text))

    def add_span(self, span: Span, text: bytes) -> None:
        """A part of `text`, which has the file's offsets, around the directives in it."""
        position = span.start
        for directive in self._version.text.directives_in(*span):
            self.add(position, text[position : directive.start])
            position = directive.end
        self.add(position, text[position : span.end])

    def _conditional(self, directive: Directive) -> bytes:
        if directive.name in (b"else", b"endif"):
            return b"#" + directive.name
        condition = condition_of(directive)
        if not all(name in self._unchanged and describes_compiler(name) for name in IDENTIFIER.findall(condition)):
            condition = str(read_condition(condition))
        renamed = IDENTIFIER.sub(lambda macro: setting_name(macro[0], self._unchanged), condition)
        keyword = b"#if " if directive.name in OPENING else b"#elif "
        return keyword + renamed.encode()

    def add_helpers(self, items: Iterable[Item]) -> None:
        """A policy's overload for a pointer cannot be constexpr with the real `std::string`, but can be here."""
        for item in items:
            span = item.span
            if item.is_function and not item.is_constant:
                split = item.tokens[texts(item.tokens).index(b"bool")].offset
                self.add_span(Span(span.start, split), self._version.text.data)
                self.add(split, b"KREGMOD_CONSTEXPR")
                span = Span(split, span.end)
            self.add_span(span, self._version.text.data)

    def text(self) -> bytes:
        """With #line, an error names the place in the real file."""
        path = self._version.path.encode(errors="replace").replace(b"\\", b"/").replace(b'"', b"'")
        pieces = sorted(self._pieces, key=lambda piece: piece[0])
        return b"".join(
            b'#line %d "%b"\n%b\n' % (self._version.text.position(offset)[0], path, text) for offset, text in pieces
        )


def support_homes(source: Source, name: bytes) -> list[Namespace]:
    """Where the entry template or the table type is declared. ONNX Runtime has a template in each provider."""
    # A specialization shows where the template is, even if a header that the build generates declares it.
    homes = {item.namespace for file in (*source.headers, source) for item in file.support_names if item.name == name}
    return sorted(homes or {()})


def prelude(version: Version, home_numbers: dict[Namespace, int]) -> Iterator[bytes]:
    """`home_numbers` is shared by both versions, and tells the templates of different namespaces apart."""
    source = version.source
    for namespace in sorted(version.lookup.namespaces):
        if all(namespace):
            yield within(namespace, b"")
    for namespace in support_homes(source, source.table_type):
        yield within(namespace, b"using %b = kregmod::Entry;" % source.table_type)
    for namespace in support_homes(source, source.template):
        number = home_numbers.setdefault(namespace, len(home_numbers))
        yield within(namespace, _TEMPLATE % (number, source.template))
    yield from _macros(source)
    for header in source.headers:
        yield from _declarations(header)


def _macros(source: Source) -> Iterator[bytes]:
    defined = set()
    for header in source.headers:
        for macro in header.macros.exported:
            if macro.name in source.macros.naming or source.macros.is_class_name(macro.name):
                defined.add(macro.name)
                yield macro.directive
    # A class-name macro whose header is not in the tree pastes its arguments in order.
    for file in (*source.headers, source):
        for kernel in kernels_in(file):
            if kernel.macro not in defined:
                defined.add(kernel.macro)
                names = [b"p%d" % index for index in range(kernel.arguments.count(b",") + 1)]
                family = kernel.macro if b":" in kernel.key else b"kernel"
                yield b"#define %b(%b) %b" % (kernel.macro, b",".join(names), b"##_##".join([family, *names]))


def _declarations(header: Source) -> Iterator[bytes]:
    kernels = {kernel.key: kernel for kernel in kernels_in(header)}
    for key, places in Lookup(header).declared.items():
        for place in places:
            yield within(place.namespace, b"%b %b;" % (place.keyword or b"class", class_name(kernels[key])))


def site_macro(wrapper: bytes, number: int) -> bytes:
    """Defined as the function that holds a usage, in the configurations that have the usage."""
    return b"%b_site_%d" % (wrapper, number)


def path_to(wrapper: bytes, namespace: Namespace, name: bytes) -> bytes:
    return b"::".join([wrapper, *filter(None, namespace), name])


class Skeleton:
    """The kernels and tables of a file, for the namespace `wrapper`."""

    def __init__(self, parts: MigratedParts, wrapper: bytes, unchanged: Collection[str]) -> None:
        self._parts = parts
        self._source = parts.source
        self._wrapper = wrapper
        self.pieces = Pieces(parts.version, unchanged)
        self._bodies: dict[Span, list[int]] = {}
        for using in self._source.outline.usings:
            if not self._source.outline.body_at(using.start):
                self._add_using(using)

    def add_tables(self, usages: Sequence[Usage]) -> None:
        source = self._source
        for declaration in source.declarations:
            self.pieces.add(declaration.start, source.text.code[declaration.start : declaration.end])
        for name in source.support_names:
            if name.specialization:
                self.pieces.add(name.start, self._specialization(b"void"))
        for reference in source.references:
            self._add_reference(reference)
        for table in source.tables:
            self._add_table(table)
        for start, end in self._parts.assertions:
            self._add_statement(start, source.text.code[start:end])
        for number, usage in enumerate(usages):
            self._add_usage(number, usage)
        for body, offsets in self._bodies.items():
            self._add_function(body, offsets)

    def _add_statement(self, offset: int, text: bytes) -> None:
        """A statement that may stand in a function, which the skeleton then needs too."""
        self.pieces.add(offset, text)
        if body := self._source.outline.body_at(offset):
            self._bodies.setdefault(body, []).append(offset)

    def _add_using(self, using: Using) -> None:
        """A namespace that neither the file nor a kernel header opens holds nothing that matters here."""
        namespace = self._source.outline.namespace_at(using.start)
        if self._parts.version.lookup.knows_namespace(using.target, namespace):
            self.pieces.add(using.start, self._source.text.code[using.start : using.end])

    def _specialization(self, argument: bytes) -> bytes:
        return _SPECIALIZATION % (self._source.template, argument, argument)

    def _add_reference(self, reference: Reference) -> None:
        assert reference.kernel  # see `require_skeleton`
        source, start, name = self._source, reference.start, class_name(reference.kernel)
        if reference.role == "alias":  # of a class that has the whole statement for its name
            head = start if reference.local else source.outline.statement_start(start)
            statement = squeeze(source.text.code[head : source.text.code.find(b";", start)])
            self._add_statement(start, b"using %b = struct kregmod_%b;" % (name, hexlify(statement)))
        elif reference.role != "use":
            self._add_statement(start, b"%b %b;" % (reference.keyword, name))
        if (reference.role == "definition" and not reference.local) or is_specialization(source, reference):
            self.pieces.add(start, self._specialization(name))

    def _add_table(self, table: Table) -> None:
        self._add_statement(table.start, b"constexpr %b %b[%b] =" % (table.type, table.name, table.bound))
        self.pieces.add_span(table.initializer, self._source.text.code)
        self.pieces.add(table.initializer.end, b";")

    def _add_usage(self, number: int, usage: Usage) -> None:
        source, offset = self._source, usage.span.start
        table = usage.expression if usage.tables else b"kregmod_single_%d" % number
        if not usage.tables:
            self._add_statement(offset, _SINGLE % (table, source.template, usage.expression))
        statement = _HAND_ON % (number, table)
        if body := source.outline.body_at(offset):
            name, namespace = _function_name(body), self._context(offset)
            self._add_statement(offset, statement)
        else:
            name, namespace = b"kregmod_site_%d" % number, source.outline.namespace_at(offset)
            self.pieces.add(offset, b" ".join([_SITE % name, statement, _SITE_END]))
        site = path_to(self._wrapper, namespace, name)
        self.pieces.add(offset, b"#define %b %b" % (site_macro(self._wrapper, number), site))

    def _context(self, offset: int) -> Namespace:
        """The namespace in which a function looks names up; for `ns::Register()` that is `ns`."""
        written_in = self._source.outline.namespace_at(offset)
        return self._parts.version.lookup.function_context(self._source.function_at(offset), written_in)

    def _add_function(self, body: Span, offsets: list[int]) -> None:
        outline = self._source.outline
        branches_at = self._source.preprocessor.branches_at
        if branches_at(body.start) != branches_at(body.end):
            raise self._parts.version.doubt(body.start, "an #if divides the head of the function")
        entered = self._context(offsets[0])[len(outline.namespace_at(body.start)) :]
        head, _, tail = within(entered, _SITE % _function_name(body) + b"@" + _SITE_END).partition(b"@")
        self.pieces.add(body.start, head)
        self.pieces.add(body.end - 1, tail)
        places = list(offsets)
        for using in outline.usings:
            if body.holds(using.start):
                self._add_using(using)
                places.append(using.start)
        for brace in re.compile(rb"\{").finditer(outline.structure, body.start + 1, body.end):
            block = Span(brace.start(), outline.closing[brace.start()])
            if any(map(block.holds, places)) and branches_at(block.start) == branches_at(block.end):
                self.pieces.add(block.start, b"{")
                self.pieces.add(block.end, b"}")


def _function_name(body: Span) -> bytes:
    return b"kregmod_function_%d" % body.start


def require_skeleton(version: Version) -> None:
    """Raises `CannotTell` unless a skeleton of the file means what the file does."""
    for offset, cause in _obstacles(version):
        raise version.doubt(offset, cause)


def _obstacles(version: Version) -> Iterator[tuple[int, str]]:
    source = version.source
    hidden = [hidden_name(source, version.lookup, table) for table in source.tables]
    for problem in filter(None, [*source.unread, version.surroundings.obstacle(()), *hidden]):
        yield problem.offset, problem.cause
    for block in source.outline.blocks:
        if block.inline:  # clang leaves these out of a class's name
            yield block.head, "inline namespaces are not told apart"
    if not source.tables:
        return
    for table in source.tables:
        yield from _table_obstacles(source, table)
    yield from ((item.start, "this macro may name any kernel") for item in source.references if item.kernel is None)
    for include in version.includes:
        start = include.directive.start
        is_on_top = version.is_at_top_level(include) and all(start < item.start for item in source.declarations)
        if not is_on_top and any(source.macros.mentions(version.side.includes.text_of(at)) for at in include.headers):
            yield start, "this #include names kernels in a scope, or below declarations that it may need"


def _table_obstacles(source: Source, table: Table) -> Iterator[tuple[int, str]]:
    if source.outline.doubtful_from < table.start:
        yield source.outline.doubtful_from, "this #if opens or closes a namespace"
    for entry in table.entries:
        if entry.kind == "other":
            yield entry.start, f"`{show(entry.spelling)}` needs the real headers"
    if any(directive.name == b"include" for directive in source.text.directives_in(*table.initializer)):
        yield table.start, "the table includes another file"
    if WORD.search(table.bound) and not table.bound[:1].isdigit():
        yield table.start, f"the bound `{show(table.bound)}` needs the real headers"
    guards = set(table.guards).union(*(entry.guards for entry in table.entries))
    for name in WORD.findall(" ".join(sorted(guards)).encode()):
        if any(map(WORD.search, source.macros.bodies(name))):
            yield table.start, f"a guard tests `{show(name)}`, which other macros define"
