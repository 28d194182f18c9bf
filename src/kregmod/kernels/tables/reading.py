"""Reads tables and their entries, and finds the entries that are in no table that kregmod can read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.syntax import Syntax, is_misread, span_of
from kregmod.cpp.text import WORD, Span, Unreadable, end_of, one_line, search_before, squeeze, word_offsets
from kregmod.cpp.tokens import Arguments, call_arguments, list_items, punctuation
from kregmod.kernels.model import Entry, Obstacle, Reference, Table
from kregmod.kernels.names.references import SITE, Macros, without_sites

_QUALIFIER = rb"(?:::\s*)?(?:\w++\s*+::\s*+)*?"  # `::a::b::`, or nothing
_SEPARATOR = re.compile(rb"[\s,]*")
_NULL = frozenset({b"nullptr", b"NULL", b"0", b"{}"})
_ENTRY_END = rb"(?=\s*+(?:[,\w&:]|\Z))"  # an entry that ends an #if branch may lack its comma
_ENDS = re.compile(_ENTRY_END)
_INTRODUCERS = frozenset(
    {
        "using_declaration",
        "alias_declaration",
        "type_definition",
        "namespace_alias_definition",
        "template_parameter_list",
    }
)
_USING_NAMESPACE = re.compile(rb"using\s+namespace\s+([\w\s:]+);")  # `using namespace a::b;`
# What follows the type in `Fn const table[] = {`.
_ARRAY = re.compile(
    rb"""
    [\w\s:]{0,2000}+            # qualifiers and the name
    \[ [^;{}]{0,400}? [=\]]     # the bound, up to the `=` if there is one
    \s*+ \{
    """,
    re.VERBOSE,
)
# What follows the type in `std::array<Fn, 3> table = {`.
_CONTAINER = re.compile(
    rb"""
    \s*+ (?: , [^;{}()<>]{0,2000}+ )? >     # the rest of the template's arguments
    [^;{}()]{0,2000}+ \{
    """,
    re.VERBOSE,
)
_SPECIFIERS = frozenset({"storage_class_specifier", "type_qualifier"})
_DEFINITION_NODES = ["declaration", "init_declarator", "initializer_list"]  # from a table down to its brace
# What stands before a bracket that takes one entry and keeps no list: `registry.Register`, or `auto info`.
_TAKES_ONE = re.compile(rb"(?:(?i:register)\w*|\b(?:Add\w*|move|auto[\s&]+\w+|\w*KernelCreateInfo\w*[\s&]*\w*))\s*\Z")
_LOOK_BACK = 120
# The `,` after an element, or the `(),` after one that is called where it is listed.
_ELEMENT_END = re.compile(rb"\s*+ (?P<call> \( [^();]* \) \s*+ )? [,})]", re.VERBOSE)
_LAST_TEMPLATE_ARGUMENT = re.compile(rb"\s*+>")
_IN_TEMPLATE_ARGUMENTS = re.compile(rb"\w \s* < (?: [^<>;(){}]* , )? [\s&\w:]* \Z", re.VERBOSE)  # `List<int, &`
# The `[0] = ` of `table[0] = entry;`, or the `<< ` of `list << entry;`.
_STORES = re.compile(rb"(?:\]\s*=|<<)\s*&?\s*(?:\w*::)*\Z")


@cache
def _entry_pattern(template: bytes) -> re.Pattern[bytes]:
    """Matches `, &ns::BuildKernelCreateInfo<class ns::CLASS_NAME(a, b)>`."""
    parts = {b"qualifier": _QUALIFIER, b"template": template, b"site": SITE, b"end": _ENTRY_END}
    pattern = rb"""
        [\s,]*+
        (?P<entry>
            (?: & \s* )? (?P<outer> %(qualifier)b ) %(template)b \s*
            < \s* %(site)b
            (?: (?P<keyword> class | struct ) \s+ )?
            (?P<inner> %(qualifier)b ) (?P<name> \w++ ) \s*
            (?: \( (?P<arguments> [^()]*+ ) \) )? \s*
            >
        )
        %(end)b
    """
    return re.compile(pattern % parts, re.VERBOSE)


class EntryReader:
    def __init__(self, template: bytes, macros: Macros, preprocessor: Preprocessor) -> None:
        self.template = template
        self._macros = macros
        self._guards_at = preprocessor.guards_at
        self._entry = _entry_pattern(template)

    def read(self, code: bytes, span: Span, origin: int | None = None, depth: int = 0) -> Iterator[Entry]:
        """The entries in `span`. For the text of an expansion, `origin` is the place of the macro call."""
        position, stop = span
        while True:
            match = self._entry.match(code, position, stop)
            if match:
                position = match.end()
                yield self._direct(match, origin)
                continue
            start = end_of(_SEPARATOR, code, position)
            if start >= stop:
                return
            if wrapped := self._wrapped(code, Span(start, stop), origin, depth):
                entries, position = wrapped
                yield from entries
            else:
                position = next(list_items(code, start, stop)).end
                yield self._other(code, Span(start, position), origin)

    def _direct(self, match: re.Match[bytes], origin: int | None) -> Entry:
        written, outer, marked_site, keyword, inner, name, arguments = match.groups()
        start, end = match.span("entry")
        place, site = (start, match.start("inner")) if origin is None else (origin, int(marked_site or -1))
        guards = self._guards_at(place)
        spelling = squeeze(outer + self.template + b"<" + inner) if outer or inner else b""
        if name == b"void" and arguments is None:
            return Entry(start, end, guards, "sentinel", site=site, spelling=spelling)
        named = self._macros.kernel(name, arguments, place)
        if named is None:
            return Entry(start, end, guards, "other", site=site, spelling=one_line(without_sites(written)))
        implied_keyword, kernel = named
        alias = b"" if name == kernel.macro else name
        return Entry(start, end, guards, "kernel", kernel, keyword or implied_keyword, site, spelling, b"", alias)

    def _wrapped(self, code: bytes, span: Span, origin: int | None, depth: int) -> tuple[list[Entry], int] | None:
        """The entries that a macro call at the start of `span` stands for, and the end of the call."""
        place = span.start if origin is None else origin
        word = WORD.match(code, span.start)
        if not word or not (macro := self._macros.definition(word[0], place)):
            return None
        name = macro.name
        call = Arguments([], word.end()) if macro.parameters is None else call_arguments(code, word.end())
        if call is None or not _ENDS.match(code, call.end, span.end) or name in macro.words:
            return None
        expansion = self._macros.expand(macro, call.arguments, place, depth)
        if expansion is None:
            return None
        inner = list(self.read(expansion, Span(0, len(expansion)), place, depth + 1))
        has_comma = expansion.rstrip().endswith(b",") or any(entry.has_comma for entry in inner[-1:])
        entries = [entry._replace(start=span.start, end=call.end, wrapper=name, has_comma=has_comma) for entry in inner]
        return entries, call.end

    def _other(self, code: bytes, element: Span, origin: int | None) -> Entry:
        """An element that does not name the template."""
        written = without_sites(code[element.start : element.end]).rstrip()
        end = element.start + len(written)
        guards = self._guards_at(element.start if origin is None else origin)
        is_null = squeeze(written) in _NULL
        return Entry(element.start, end, guards, "null" if is_null else "other", spelling=one_line(written))


class LocalNames(NamedTuple):
    usings: tuple[bytes, ...]  # the targets of `using namespace`
    names: frozenset[bytes]  # that using-declarations, aliases and template heads bring in


def local_names(syntax: Syntax, around: list[Node], offset: int) -> LocalNames:
    """`around` holds the nodes around `offset`, outermost first."""
    usings = []
    names: set[bytes] = set()
    for scope in around:
        is_class = scope.type == "field_declaration_list"  # its later members count too
        for node in scope.named_children:
            if node.type not in _INTRODUCERS or (node.start_byte >= offset and not is_class):
                continue
            if using := _USING_NAMESPACE.match(syntax.text(node)):
                usings.append(squeeze(using[1]))
            else:
                words = WORD.findall(syntax.text(node.child_by_field_name("name") or node))
                names.update(words[-1:] if node.type == "using_declaration" else words)
    return LocalNames(tuple(usings), frozenset(names))


class Candidate(NamedTuple):
    """A mention of the table type that braces follow."""

    type_start: int
    initializer: Span
    array: bool


def find_candidates(outline: Outline, table_type: bytes, template: bytes) -> Iterator[Candidate]:
    code = outline.text.code
    for start in word_offsets(code, table_type):
        end = start + len(table_type)
        if head := _ARRAY.match(code, end) or _CONTAINER.match(code, end):
            opening = head.end() - 1
            initializer = Span(opening, outline.closing.get(opening, opening) + 1)
            if head.re is _ARRAY or re.search(rb"\b%b\s*<" % template, initializer.of(code)):
                yield Candidate(start, initializer, head.re is _ARRAY)


def read_table(syntax: Syntax, candidate: Candidate, entries: tuple[Entry, ...]) -> Table:
    """The table, or `Unreadable` if this is no plain array definition."""
    place, initializer, is_array = candidate
    outline = syntax.outline
    if not is_array:
        raise Unreadable("unsupported-table", place, "the table is a container, not an array")
    body = outline.body_at(initializer.start)
    if body is None or initializer.start not in outline.closing:
        raise Unreadable("conditional-scope", place, "the table is in an #if branch that opens or closes a brace")
    path = syntax.path_to(body, Span(initializer.start, initializer.start + 1))
    kinds = [node.type for node in path[-4:-1]]
    if "field_declaration" in kinds:
        raise Unreadable("unsupported-table", place, "the table is a member of a class")
    if kinds != _DEFINITION_NODES or path[-4].has_error:
        raise Unreadable("unparsable", place, "the definition of this table is not understood")
    *around, declaration, definition, _list, _brace = path
    table = _definition(syntax, declaration, definition, initializer, entries)
    if body != initializer:
        return _local(syntax, table, body, around)
    if around[-1].type != "translation_unit":
        raise Unreadable("unsupported-table", place, "the table is not a plain variable")
    return table


def _definition(syntax: Syntax, node: Node, definition: Node, initializer: Span, entries: tuple[Entry, ...]) -> Table:
    text, outline = syntax.text, syntax.outline
    array = definition.child_by_field_name("declarator")
    if array and array.type == "attributed_declarator":
        array = array.named_children[0]
    name = array.child_by_field_name("declarator") if array else None
    element = node.child_by_field_name("type")
    if array is None or element is None or name is None or name.type != "identifier":
        raise Unreadable("unsupported-table", node.start_byte, "the table is not a plain one-dimensional array")
    if len(node.children_by_field_name("declarator")) > 1:
        raise Unreadable("unsupported-table", node.start_byte, "one statement defines several variables")
    start, end = span_of(node)
    if len(set(map(outline.branches_at, (start, *initializer, end)))) > 1:
        raise Unreadable("conditional-scope", start, "an #if divides the head or the end of the table")
    bound = array.child_by_field_name("size")
    return Table(
        start=start,
        end=end,
        name=text(name),
        name_start=name.start_byte,
        initializer=initializer,
        specifiers={text(child): span_of(child) for child in node.children if child.type in _SPECIFIERS},
        type=squeeze(text(element)),
        type_span=span_of(element),
        bound=text(bound) if bound else b"",
        namespace=outline.namespace_at(start),
        guards=outline.guards_at(start),
        entries=entries,
    )


def _local(syntax: Syntax, table: Table, body: Span, around: list[Node]) -> Table:
    function = syntax.function(body, around)
    if function is None or is_misread(around):
        cause = "the table is not in a named function, or the code around it is not understood"
        raise Unreadable("unparsable", table.start, cause)
    usings, names = local_names(syntax, around, table.start)
    scope, obstacle = span_of(around[-1]), _obstacle(table, around)
    return replace(table, function=function, scope=scope, usings=usings, local_names=names, obstacle=obstacle)


def _obstacle(table: Table, around: list[Node]) -> Obstacle | None:
    """Why a function-local table cannot be taken out of its place."""
    if around[-1].type != "compound_statement":
        return Obstacle("unsupported-table", table.start, "the table is not a statement of a block")
    for node in around:
        if node.type == "if_statement" and node.children[1].type == "constexpr":
            return Obstacle("unsupported-table", table.start, "`if constexpr` decides whether the table exists")
    return None


class LooseEntry(NamedTuple):
    """An entry that stands like an element of a list."""

    start: int
    is_called: bool = False
    is_template_argument: bool = False


@cache
def entry_pattern(template: bytes) -> re.Pattern[bytes]:
    """`BuildKernelCreateInfo<Abs>`, unless it is declared, defined, or called as a statement of its own."""
    pattern = rb"""
        %b \s*+
        < [^<>;{}]{0,2000}+ >
        (?: (?! \s*+ \( ) | (?= \s*+ \( [^();]* \) \s*+ [,})] ) )
    """
    return re.compile(pattern % template, re.VERBOSE)


def entries_outside_tables(code: bytes, references: Sequence[Reference], reader: EntryReader) -> Iterator[LooseEntry]:
    """Those that are written out, and the calls of wrapper macros."""
    pattern = entry_pattern(reader.template)
    for match in pattern.finditer(code):
        if re.search(rb"<\s*void\s*>", match[0]):  # the sentinel registers nothing, and checks name it
            continue
        if entry := _as_element(code, Span(*match.span())):
            yield entry
        elif search_before(_STORES, code, match.start(), _LOOK_BACK):
            yield LooseEntry(match.start())
    for reference in references:
        span = Span(reference.start, reference.end)
        entry = _as_element(code, span) if reference.role == "use" else None
        if entry is None:
            continue
        for read in reader.read(code, span):
            if read.kernel:
                yield entry
            elif read.wrapper and pattern.search(read.spelling + b","):  # the macro calls it
                yield entry._replace(is_called=True)


def _as_element(code: bytes, entry: Span) -> LooseEntry | None:
    end = _ELEMENT_END.match(code, entry.end)
    if end and end["call"]:
        return LooseEntry(entry.start, is_called=True)
    if _LAST_TEMPLATE_ARGUMENT.match(code, entry.end) or (
        end and search_before(_IN_TEMPLATE_ARGUMENTS, code, entry.start, _LOOK_BACK)
    ):
        return LooseEntry(entry.start, is_template_argument=True)
    return LooseEntry(entry.start) if end else None


def loose_entries(
    code: bytes, outline: Outline, loose: Iterable[LooseEntry], known: Sequence[Span]
) -> list[Unreadable]:
    """One problem for each function or variable that holds some. `known` are the initializers of tables."""
    problems: dict[Span | None, Unreadable] = {}
    opened = [-1]
    seen = set()  # a call with several entries takes a list, whatever its name
    position = 0
    for entry in sorted(set(loose)):
        if any(initializer.holds(entry.start) for initializer in known):
            continue
        for offset, sign, _ in punctuation(code, position, entry.start, b"(){}"):
            if sign in b"({":
                opened.append(offset)
            elif sign in b")}" and len(opened) > 1:
                opened.pop()
        position, opening = entry.start, opened[-1]
        is_argument = not entry.is_template_argument and (entry.is_called or code[opening] == ord("("))
        if opening in seen or not (
            is_argument and opening >= 0 and search_before(_TAKES_ONE, code, opening, _LOOK_BACK)
        ):
            body = outline.body_at(entry.start)
            where = (
                "a container, but not in the initializer of an array of the table type"
                if body
                else "no table of this file"
            )
            problems.setdefault(body, Unreadable("unsupported-table", entry.start, f"this entry is in {where}"))
        seen.add(opening)
    return list(problems.values())
