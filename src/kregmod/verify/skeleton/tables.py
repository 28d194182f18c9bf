"""Reduces a file to what decides which classes its tables name, so that it compiles without any SDK.

Entries, declarations, macros, assertions and helpers keep their own text, and the compiler resolves them. Each usage
becomes a function that hands its table on; see support.h.
"""

import re
from binascii import hexlify
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from operator import itemgetter

from kregmod.cpp.conditions import IDENTIFIER, read_condition
from kregmod.cpp.outline import Namespace, Using, namespace_braces
from kregmod.cpp.preprocessor import condition_of
from kregmod.cpp.text import CONDITIONAL, OPENING, WORD, Directive, Span, show, squeeze
from kregmod.cpp.tokens import texts
from kregmod.kernels.chains import Chain, canonical_type, is_type_pointer
from kregmod.kernels.model import Reference, Table
from kregmod.kernels.names.lookup import Lookup, hidden_name
from kregmod.kernels.source import Source, kernels_in
from kregmod.verify.helpers import Item, sets_a_macro
from kregmod.verify.parts import Usage, Version, class_name, is_specialization

_TEMPLATE = b"""constexpr int kregmod_home = %d;
template <class T> constexpr kregmod::Identity %b() { return {kregmod_home, kregmod::Spelling<T>()}; }"""
_FUNCTION = b"kregmod_function_%d"  # with the offset of its body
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
        self.version = version
        self.source = version.source
        self.unchanged = unchanged
        self._pieces: list[tuple[int, bytes]] = []
        for directive in version.text.directives:
            if directive.name in CONDITIONAL:
                self.add(directive.start, self._conditional(directive))
            elif sets_a_macro(directive):
                self.add(directive.start, version.text.data[directive.start : directive.end])
        for span in namespace_braces(self.source.outline):
            self.add_code(*span)

    def add(self, offset: int, text: bytes) -> None:
        self._pieces.append((offset, text))

    def add_code(self, start: int, end: int, *, with_strings: bool = False) -> None:
        """A part of the file, around the directives in it."""
        text = self.source.text
        code = text.data if with_strings else text.code
        for directive in text.directives_in(start, end):
            self.add(start, code[start : directive.start])
            start = directive.end
        self.add(start, code[start:end])

    def _conditional(self, directive: Directive) -> bytes:
        if directive.name in (b"else", b"endif"):
            return b"#" + directive.name
        condition = condition_of(directive)
        if not all(name in self.unchanged and describes_compiler(name) for name in IDENTIFIER.findall(condition)):
            condition = str(read_condition(condition))
        renamed = IDENTIFIER.sub(lambda macro: setting_name(macro[0], self.unchanged), condition)
        keyword = b"#if " if directive.name in OPENING else b"#elif "
        return keyword + renamed.encode()

    def add_helpers(self, items: Iterable[Item]) -> None:
        """A policy's overload for a pointer cannot be constexpr with the real `std::string`, but can be here."""
        for item in items:
            start, end = item.span
            if item.is_function and not item.is_constant:
                split = item.tokens[texts(item.tokens).index(b"bool")].offset
                self.add_code(start, split, with_strings=True)
                self.add(split, b"KREGMOD_CONSTEXPR")
                start = split
            self.add_code(start, end, with_strings=True)

    def text(self) -> bytes:
        """With #line, an error names the place in the real file."""
        path = re.sub(rb'[\\"]', b"/", self.version.path.encode(errors="replace"))
        pieces = sorted(self._pieces, key=itemgetter(0))
        return b"".join(b'#line %d "%b"\n%b\n' % (self.source.text.line(offset), path, text) for offset, text in pieces)


def support_homes(source: Source, name: bytes) -> list[Namespace]:
    """Where the entry template or the table type is declared. ONNX Runtime has a template in each provider."""
    # A specialization shows where the template is, even if a header that the build generates declares it.
    homes = {item.namespace for file in (*source.headers, source) for item in file.support_names if item.name == name}
    return sorted(homes or {()})


def prelude(version: Version, home_numbers: dict[Namespace, int]) -> Iterator[bytes]:
    """`home_numbers` is shared by both versions, and tells the templates of different namespaces apart."""
    source = version.source
    for namespace in sorted(filter(all, version.lookup.namespaces)):
        yield within(namespace, b"")
    for namespace in support_homes(source, source.table_type):
        yield within(namespace, b"using %b = kregmod::Entry;" % source.table_type)
    for namespace in support_homes(source, source.template):
        number = home_numbers.setdefault(namespace, len(home_numbers))
        yield within(namespace, _TEMPLATE % (number, source.template))
    yield from _macros(source)
    for header in source.headers:
        kernels = {kernel.key: kernel for kernel in kernels_in(header)}
        for key, places in Lookup(header).declared.items():
            for place in places:
                yield within(place.namespace, b"%b %b;" % (place.keyword or b"class", class_name(kernels[key])))


def _macros(source: Source) -> Iterator[bytes]:
    defined = set()
    for header in source.headers:
        for macro in header.macros.exported:
            if macro.name in source.macros.naming or source.macros.is_class_name(macro.name):
                defined.add(macro.name)
                yield macro.directive
    # A class-name macro whose header is not in the tree pastes its arguments in order.
    for file in (*source.headers, source):
        for key, name, arguments in kernels_in(file):
            if name not in defined:
                defined.add(name)
                names = [b"p%d" % index for index in range(arguments.count(b",") + 1)]
                family = name if b":" in key else b"kernel"
                yield b"#define %b(%b) %b" % (name, b",".join(names), b"##_##".join([family, *names]))


class Skeleton(Pieces):
    """The kernels, tables and changed type tests of a file. The tests are numbered on from the usages."""

    def __init__(self, version: Version, unchanged: Collection[str], wrapper: bytes) -> None:
        """`wrapper` is the namespace in which all of it will stand."""
        for offset, cause in _obstacles(version):
            raise version.doubt(offset, cause)
        super().__init__(version, unchanged)
        self._wrapper = wrapper
        self._outline = self.source.outline
        self._bodies: dict[Span, list[int]] = defaultdict(list)
        for using in self._outline.usings:
            if not self._outline.body_at(using.start):
                self._add_using(using)
        if self.source.tables:
            self._add_tables()
        for number, test in enumerate(version.changed_tests, start=len(version.paired_usages)):
            self._add_test(number, test)

    def _add_tables(self) -> None:
        source = self.source
        for declaration in source.declarations:
            self.add_code(declaration.start, declaration.end)
        for name in source.support_names:
            if name.specialization:
                self._add_specialization(name.start, b"void")
        for reference in source.references:
            self._add_reference(reference)
        for table in source.tables:
            self._add_statement(table.start, b"constexpr %b %b[%b] =" % (table.type, table.name, table.bound))
            self.add_code(*table.initializer)
            self.add(table.initializer.end, b";")
        for span in self.version.assertions:
            self._add_statement(span.start, span.of(source.text.code))
        for number, usage in enumerate(self.version.paired_usages):
            self._add_usage(number, usage)
        for body, offsets in self._bodies.items():
            self._add_function(body, offsets)

    def _add_statement(self, offset: int, text: bytes) -> None:
        """A statement that may stand in a function, which the skeleton then needs too."""
        self.add(offset, text)
        if body := self._outline.body_at(offset):
            self._bodies[body].append(offset)

    def _add_using(self, using: Using) -> None:
        """A namespace that neither the file nor a kernel header opens holds nothing that matters here."""
        if self.version.lookup.knows_namespace(using.target, self._outline.namespace_at(using.start)):
            self.add_code(using.start, using.end)

    def _add_specialization(self, offset: int, argument: bytes) -> None:
        self.add(offset, _SPECIALIZATION % (self.source.template, argument, argument))

    def _add_reference(self, reference: Reference) -> None:
        source, start = self.source, reference.start
        if reference.kernel is None:
            raise self.version.doubt(start, "this macro may name any kernel")
        name = class_name(reference.kernel)
        if reference.role == "alias":  # of a class that has the whole statement for its name
            head = start if reference.local else source.outline.statement_start(start)
            statement = squeeze(source.text.code[head : source.text.code.find(b";", start)])
            self._add_statement(start, b"using %b = struct kregmod_%b;" % (name, hexlify(statement)))
        elif reference.role != "use":
            self._add_statement(start, b"%b %b;" % (reference.keyword, name))
        if (reference.role == "definition" and not reference.local) or is_specialization(source, reference):
            self._add_specialization(start, name)

    def _add_usage(self, number: int, usage: Usage) -> None:
        offset, table = usage.span.start, usage.expression
        if not usage.tables:
            table = b"kregmod_single_%d" % number
            self._add_statement(offset, _SINGLE % (table, self.source.template, usage.expression))
        statement = _HAND_ON % (number, table)
        body = self._outline.body_at(offset)
        name = _FUNCTION % (body.start if body else offset)
        self._add_statement(offset, statement if body else _SITE % name + statement + _SITE_END)
        self._add_site(offset, number, self._context(offset), name)

    def _add_site(self, offset: int, number: int, namespace: Namespace, function: bytes) -> None:
        """A macro stands for the function that holds a usage or a test, in the configurations that have it."""
        path = b"::".join([self._wrapper, *filter(None, namespace), function])
        self.add(offset, b"#define %b_site_%d %b" % (self._wrapper, number, path))

    def _context(self, offset: int) -> Namespace:
        """The namespace in which a function looks names up; for `ns::Register()` that is `ns`."""
        return self.version.lookup.function_context(self.source.function_at(offset), self._outline.namespace_at(offset))

    def _add_function(self, body: Span, offsets: list[int]) -> None:
        outline = self._outline
        branches_at = self.source.preprocessor.branches_at
        if branches_at(body.start) != branches_at(body.end):
            raise self.version.doubt(body.start, "an #if divides the head of the function")
        entered = self._context(offsets[0])[len(outline.namespace_at(body.start)) :]
        head, tail = within(entered, _SITE % (_FUNCTION % body.start) + b"@" + _SITE_END).split(b"@")
        self.add(body.start, head)
        self.add(body.end - 1, tail)
        for using in outline.usings:
            if body.holds(using.start):
                self._add_using(using)
                offsets.append(using.start)
        for start, end in outline.closing.items():
            is_needed = body.start < start < body.end and any(start <= offset < end for offset in offsets)
            if is_needed and branches_at(start) == branches_at(end):
                self.add(start, b"{")
                self.add(end, b"}")

    def _add_test(self, number: int, test: Chain) -> None:
        """Defines a function that answers as the test does, just above the function that holds the test."""
        version, start = self.version, test.start
        if not test.is_pure:
            raise version.doubt(start, "the operand of this test may have side effects")
        if not is_type_pointer(version.surroundings, test.operand, start):
            raise version.doubt(start, "the operand of this test is not known to be a `DataType`")
        terms = [predicate + b"(type)" for predicate in test.predicates]
        for literal in test.literals:
            name = canonical_type(literal, self.source.config.extra_element_types)
            if name is None:
                raise version.doubt(start, f'ONNX has no type "{literal}"')
            terms.append(b'(type != nullptr && *type == "%b")' % name.encode())
        function = b"kregmod_test_%d" % number
        self.add(start, b"constexpr bool %b(const std::string* type) { return %b; }" % (function, b" || ".join(terms)))
        self._add_site(start, number, self._outline.namespace_at(start), function)

    def add_header(self, header: Version, items: list[Item], number: int) -> None:
        """Puts the header's helpers at the first #include that leads to it in the configuration."""
        names = IDENTIFIER.findall(header.text.data.decode(errors="replace"))
        inner = Pieces(
            header, {*self.unchanged, *map(bytes.decode, header.macro_names), *filter(describes_compiler, names)}
        )
        inner.add_helpers(items)
        text = b"#ifndef KREGMOD_HEADER_%d\n#define KREGMOD_HEADER_%d\n%b#endif" % (number, number, inner.text())
        for include in self.version.includes:
            if header.path in self.version.side.includes.closure(include.headers):
                self.add(include.directive.start, text)


def _obstacles(version: Version) -> Iterator[tuple[int, str]]:
    """Where and why a skeleton of the file may not mean what the file does."""
    source = version.source
    hidden = [hidden_name(source, version.lookup, table) for table in source.tables]
    for problem in filter(None, [*source.unread, version.surroundings.obstacle(()), *hidden]):
        yield problem.offset, problem.cause
    for block in source.outline.blocks:
        if block.inline:  # clang leaves these out of a class's name
            yield block.head, "inline namespaces are not told apart"
    for table in source.tables:
        yield from _table_obstacles(source, table)
    for include in version.includes if source.tables else ():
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
