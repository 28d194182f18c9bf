"""The one reader of type comparisons: single terms, and the chains that they form."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import filterfalse, pairwise, repeat
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import last_call
from kregmod.cpp.syntax import Function, is_misread, span_of
from kregmod.cpp.text import WORD, Span, Text, show, squeeze
from kregmod.cpp.tokens import call_arguments, level_end
from kregmod.kernels.names.surroundings import Surroundings
from kregmod.kernels.source import Source
from kregmod.workspace.grouping import by_key

_INTEGERS = ("int2", "int4", "int8", "int16", "int32", "int64")
_UNSIGNED = ("uint2", "uint4", "uint8", "uint16", "uint32", "uint64")
_FLOATS = ("float", "double", "float16", "bfloat16", "complex64", "complex128")
_BYTE_FLOATS = ("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0")
_TINY_FLOATS = ("float4e2m1", "float6e2m3", "float6e3m2")
ELEMENT_TYPES = frozenset({"bool", "string", *_INTEGERS, *_UNSIGNED, *_FLOATS, *_BYTE_FLOATS, *_TINY_FLOATS})
# `seq(tensor(float))`
_COMPOUND = re.compile(
    r"""
    (?P<kind> seq | optional | map | sparse_tensor | tensor ) \s*
    \( (?P<inside> .* ) \)
    """,
    re.VERBOSE,
)
_MAX_LENGTH = 200
JOINS = {False: ("||", "or"), True: ("&&", "and")}  # by whether the terms are negated
_NEGATED = {"==": False, "!=": True, "not_eq": True}
_PURE = frozenset(
    {
        *("identifier", "field_identifier", "namespace_identifier", "qualified_identifier", "this", "null"),
        *("field_expression", "pointer_expression", "parenthesized_expression", "argument_list"),
        *("binary_expression", "unary_expression", "number_literal", "true", "false"),
        *("string_literal", "string_content", "char_literal", "character"),
    }
)
_SUBSCRIPTS = frozenset({"subscript_expression", "subscript_argument_list"})
_UNQUALIFYING_WORD = re.compile(rb"\b[A-Za-z_]\w*+(?!\s*::)")  # ONNX_NAMESPACE:: is a macro, but a harmless one
_OPERATOR_WORDS = (b"and", b"or", b"xor", b"bitand", b"bitor", b"not_eq")
_DEEPEST_TERM = 12  # how many nodes above the name of its call a term may be
# ToType("float16") || type == ToType("
_TWO_LOOKUPS = rb"""
    %b \s* \( \s* "[^"]*" \s* \)
    [^;{}]{0,200}? (?: \|\| | && ) [^;{}]{0,200}?
    %b \s* \( \s* "
"""
# The `types` of `node->types[i]`, or the `Type` of `input.Type()`, at the end of the text.
_LAST_NAME = re.compile(
    rb"""
    (?P<name> \w+ ) \s* (?P<call> \( [^()]* \) )?
    (?: \s* \[ [^\[\]]* \] )* [\s)]* \Z
    """,
    re.VERBOSE,
)
_POINTER = rb"(?: \b DataType \b | \b string \s* (?:const\s*)? \* )"
# What precedes the name in `const std::string* type` or `const std::vector<DataType>& types`.
_DECLARED_AS_POINTER = re.compile(_POINTER + rb"(?: [\s>&*] | , \s* \w+ \s* > | \bconst\b )* \Z", re.VERBOSE)
_DECLARED_AS_POINTER_TO_POINTER = re.compile(_POINTER + rb"\s* (?:const\s*)? \* (?: \s | const )* \Z", re.VERBOSE)
_DECLARED_AS_AUTO = re.compile(rb"\b auto \b (?: [\s&*] | \bconst\b )* \Z", re.VERBOSE)
_DECLARED_AS_TEXT = re.compile(rb"\b (?: string | string_view | char ) \b (?: [\s>&*] | \bconst\b )* \Z", re.VERBOSE)
_INITIALIZER = re.compile(rb"\s* (?P<sign> [=:] ) \s* (?P<value> [^;{]* )", re.VERBOSE)  # a range `for` has one too
_LOOK_BACK = 120
_LONGEST_TRAIL = 4


def canonical_type(name: str, extra: Collection[str] = ()) -> str | None:
    """None for a name that ONNX rejects, or whose meaning depends on how ONNX was built (`opaque`)."""
    elements = ELEMENT_TYPES.union(extra)
    name = name.strip()
    compound = _COMPOUND.fullmatch(name)
    if compound is None or len(name) > _MAX_LENGTH:
        return f"tensor({name})" if name in elements else None
    kind, inside = compound["kind"], compound["inside"].strip()
    if kind.endswith("tensor"):
        return f"{kind}({inside})" if inside in elements else None
    if kind != "map":
        value = canonical_type(inside, extra)
        return value and f"{kind}({value})"
    key, _, inside = inside.partition(",")
    value = canonical_type(inside, extra)
    return f"map({key.strip()},{value})" if value and key.strip() in elements else None


class Term(NamedTuple):
    """A comparison with one type name, or a call of a predicate that stands for several."""

    node: Node
    operand: Node
    negated: bool
    literal: str | None
    predicate: bytes = b""

    @property
    def span(self) -> Span:
        return span_of(self.node)


def unqualified(name: bytes) -> bytes:
    return name.rpartition(b":")[2]


def unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node


def operator_of(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


def operands(node: Node, negated: bool) -> list[Node]:
    """What the chain's operator joins at this level of parentheses."""
    found = []
    while node.type == "binary_expression" and operator_of(node) in JOINS[negated]:
        found.append(node.named_children[-1])
        node = node.named_children[0]
    return [node, *reversed(found)]


def leaves(root: Node, negated: bool) -> Iterator[Node]:
    """What the chain's operator joins at any level of parentheses."""
    pending = [root]
    while pending:
        node = pending.pop()
        inner = operands(unwrapped(node), negated)
        if len(inner) > 1:
            pending += reversed(inner)
        else:
            yield node


class TermReader:
    def __init__(self, source: Source, predicates: Collection[bytes]) -> None:
        self._source = source
        self._text = source.syntax.text
        self._predicates = predicates
        self._lookup = source.config.type_lookup.encode()
        self._pure_calls = {*map(str.encode, source.config.pure_calls), *map(unqualified, predicates)}

    def written(self, node: Node) -> bytes:
        """With the contents of strings, which may be all that tells two operands apart."""
        code = self._text(node)
        return span_of(node).of(self._source.text.data) if re.search(rb"[\"']", code) else code

    def term(self, node: Node) -> Term | None:
        inner = unwrapped(node)
        operator = operator_of(inner)
        if inner.type == "binary_expression" and operator in _NEGATED:
            left, right = inner.named_children[0], inner.named_children[-1]
            for operand, other in ((left, right), (right, left)):
                if (literal := self._literal(other)) is not None:
                    return Term(node, operand, _NEGATED[operator], literal)
        negated = inner.type == "unary_expression" and operator in ("!", "not")
        call = inner.named_children[0] if negated else inner
        if call.type == "parenthesized_expression":  # `!(IsX(a))` is what a whole chain in `!(...)` becomes
            return None
        name, arguments = self.call(call)
        if name in self._predicates and len(arguments) == 1:
            return Term(node, arguments[0], negated, None, name)
        return None

    def call(self, node: Node) -> tuple[bytes, list[Node]]:
        node = unwrapped(node)
        if node.type != "call_expression":
            return b"", []
        return squeeze(self._text(node.named_children[0])), node.named_children[-1].named_children

    def _literal(self, node: Node) -> str | None:
        name, arguments = self.call(node)
        if (b"::" + name).endswith(b"::" + self._lookup) and [item.type for item in arguments] == ["string_literal"]:
            written = self.written(arguments[0])
            return written[1:-1].decode(errors="replace") if written.startswith(b'"') else None
        return None

    def is_pure(self, node: Node, *, subscripts: bool) -> bool:
        """Subscripts may be repeated but not skipped: a map's first `[]` inserts, and `at()` may throw."""
        if self._source.macros.are_among(self._text(node)):
            return False
        allowed = _PURE | _SUBSCRIPTS if subscripts else _PURE
        calls = self._pure_calls | {b"at"} if subscripts else self._pure_calls
        pending = [node]
        while pending:
            node = pending.pop()
            if node.type == "call_expression":
                called = WORD.findall(self._text(node.named_children[0]))[-1:]
                if calls.isdisjoint(called) and self._literal(node) is None:
                    return False
            elif operator_of(node) in ("<<", ">>") or node.type not in allowed:
                return False
            pending += node.named_children
        return True


class Chain(NamedTuple):
    """The terms of one `||` (or `&&` of negations) that test the same operand."""

    root: Node
    function: Function | None
    item: Span
    operand: bytes
    negated: bool
    terms: tuple[Term, ...]
    understood: bool
    callers: tuple[bytes, ...]  # the functions or macros in whose arguments it stands
    reader: TermReader

    @property
    def start(self) -> int:
        return self.terms[0].node.start_byte

    @property
    def span(self) -> Span:
        """The whole condition, with whatever else it tests."""
        return span_of(self.root)

    @property
    def is_pure(self) -> bool:
        """Whether evaluating the operand once is as good as evaluating it for each term."""
        return self.reader.is_pure(self.terms[0].operand, subscripts=True)

    @property
    def literals(self) -> list[str]:
        return [term.literal for term in self.terms if term.literal is not None]

    @property
    def predicates(self) -> list[bytes]:
        """With their qualifiers."""
        return [term.predicate for term in self.terms if term.predicate]

    @property
    def extent(self) -> Span:
        """From its first term to its last."""
        return Span(self.start, self.terms[-1].span.end)

    @property
    def is_unbroken(self) -> bool:
        """Whether no other condition stands between its terms."""
        return sum(self.extent.holds(leaf.start_byte) for leaf in leaves(self.root, self.negated)) == len(self.terms)

    def with_terms(self, terms: Iterable[Term]) -> Chain:
        return self._replace(terms=tuple(terms))

    def runs(self) -> list[Chain]:
        """The chain, cut at each condition that might notice being skipped."""
        groups: list[list[Term]] = [[]]
        terms = {term.node: term for term in self.terms}
        for leaf in leaves(self.root, self.negated):
            if leaf in terms:
                groups[-1].append(terms[leaf])
            elif not self.reader.is_pure(leaf, subscripts=False):
                groups.append([])
        return [self.with_terms(group) for group in groups if group]


def find_chains(source: Source, predicates: Collection[bytes] = ()) -> list[Chain]:
    """In file order. A call of one of the predicates counts as a term."""
    reader = TermReader(source, predicates)
    found: dict[int, Chain] = {}  # by their starts
    for name in (source.config.type_lookup_name, *map(unqualified, predicates)):
        seen: set[int] = set()
        for offset in filterfalse(seen.__contains__, source.mentions(name)):
            for chain in _chains_at(source, reader, Span(offset, offset + len(name))):
                found.setdefault(chain.start, chain)
                seen.update(*(source.mentions(name, term.span) for term in chain.terms))
    # Where the parser had to guess, it may also have put the function's other chains together wrongly.
    misread = {chain.item for chain in found.values() if not chain.understood}
    return [chain._replace(understood=chain.item not in misread) for _, chain in sorted(found.items())]


def stray_chains(source: Source) -> list[int]:
    """Where chains stand that the syntax tree does not reach: in macros, and outside functions."""
    lookup = source.config.type_lookup.encode()
    pattern = re.compile(_TWO_LOOKUPS % (lookup, lookup), re.VERBOSE)
    in_macros = [directive.start for directive in source.text.directives if pattern.search(directive.body)]
    outside = filterfalse(source.outline.body_at, map(re.Match.start, pattern.finditer(source.text.code)))
    return in_macros + sorted(set(map(source.outline.statement_start, outside)))


def _chains_at(source: Source, reader: TermReader, name: Span) -> Iterator[Chain]:
    body = source.outline.body_at(name.start)
    path = source.syntax.path_to(body, name) if body else []
    first = next(filter(None, map(reader.term, path[-_DEEPEST_TERM:])), None)
    if not body or not first:
        return
    negated = first.negated
    *around, root = path[: path.index(first.node) + 1]
    while around[-1].type == "parenthesized_expression" or operator_of(around[-1]) in JOINS[negated]:
        root = around.pop()
    terms = [term for term in map(reader.term, leaves(root, negated)) if term and term.negated == negated]
    understood = not root.has_error and not is_misread(path)
    callers = tuple(reader.call(call)[0] for call, inner in pairwise(around) if inner.type == "argument_list")
    function, item = source.syntax.function(body, path), source.syntax.item(body)
    for operand, own in by_key((squeeze(reader.written(unwrapped(term.operand))), term) for term in terms).items():
        yield Chain(root, function, item, operand, negated, tuple(own), understood, callers, reader)


def why_unclear(chain: Chain, text: Text, macros: KnownMacros) -> str | None:
    """Why a compiler may read the chain in another way than it was read here."""
    margins = chain.span
    if chain.root.type != "parenthesized_expression":  # a directive or a macro beside it may add an operator
        margins = Span(text.previous_code(margins.start), text.next_code(margins.end))
    if text.directives_in(*margins):
        return "a preprocessor directive divides the chain"
    if not chain.understood or not chain.function:
        return "the chain is not in a named function, or the code around it is not understood"
    words = [*chain.callers, *_UNQUALIFYING_WORD.findall(text.code, *chain.span)]
    if margins != chain.span:
        words.append(last_call(text.code[text.line_start(margins.start) : margins.start]))
    suspects = [*filter(bytes.isupper, chain.callers), *filter(macros.__contains__, words)]
    if (following := WORD.match(text.code, margins.end)) and following[0] not in _OPERATOR_WORDS:
        suspects.append(following[0])
    return f"`{show(suspects[0])}` may be a macro that regroups or quotes the chain" if suspects else None


def later_terms(chains: Iterable[Chain]) -> dict[Node, list[Span]]:
    """For each condition, what goes when each of its chains shrinks to its first term."""
    going = by_key(((chain.root, chain.negated), term.node) for chain in chains for term in chain.terms[1:])
    return by_key((root, cut) for (root, negated), nodes in going.items() for cut in _cuts(root, negated, set(nodes)))


def _cuts(node: Node, negated: bool, going: set[Node]) -> Iterator[Span]:
    parts = operands(unwrapped(node), negated)
    if len(parts) < 2:
        return
    kept = False
    for index, part in enumerate(parts):
        if not going.issuperset(leaves(part, negated)):
            kept = True
            yield from _cuts(part, negated, going)
        elif kept:
            yield Span(parts[index - 1].end_byte, part.end_byte)
        else:
            yield Span(part.start_byte, parts[index + 1].start_byte)


def is_type_pointer(file: Surroundings, operand: bytes, offset: int) -> bool:
    """Judged by the declaration of its last name: in the function, else in the file, else in a header."""
    function = file.source.function_at(offset)
    if function is None or _is_given_an_address(file.source, function):
        return False
    return _is_pointer(file, operand, Span(function.item.start, offset), _LONGEST_TRAIL)


def _is_given_an_address(source: Source, function: Function) -> bool:
    """Whether it takes a pointer to a string, and the file calls it with an address, which is no type of ONNX's."""
    code = source.text.code
    if not re.search(_POINTER, code[function.item.start : function.body.start], re.VERBOSE):
        return False
    for offset in source.mentions(function.name):
        call = call_arguments(code, offset + len(function.name)) if source.outline.body_at(offset) else None
        if call and any(argument.startswith((b"&", b"new ")) for argument in call.arguments):
            return True
    return False


def _is_pointer(file: Surroundings, expression: bytes, above: Span, steps: int, levels: int = 0) -> bool:
    """With `levels`, it is asked of the expression's elements, that many containers deep."""
    expression = expression.strip().lstrip(b"(")
    last = _LAST_NAME.search(expression)
    if last is None or not steps or expression.startswith((b"&", b'"')):
        return False
    is_dereferenced = expression.startswith(b"*")
    if last["call"] and last["name"] in (b"Type", file.source.config.type_lookup_name):
        return not is_dereferenced
    if expression[: last.start()].rstrip().endswith((b".", b"->")):  # a local variable of that name says nothing
        above = Span(above.start, above.start)
    levels += last[0].count(b"[")
    for source, offset in _mentions(file, last["name"], above):
        head = source.text.code[max(offset - _LOOK_BACK, 0) : offset]
        initializer = _INITIALIZER.match(source.text.code, offset + len(last["name"]))
        value = initializer["value"] if initializer else b""
        value = value[: level_end(value, 0)]  # the range of a `for` ends with its head
        if value.lstrip(b"( ").startswith((b"&", b"new ")):  # its declaration, or an assignment since
            return False
        if is_dereferenced and _DECLARED_AS_POINTER_TO_POINTER.search(head):
            return True
        inner = levels + bool(initializer and initializer["sign"] == b":")
        if declared := _DECLARED_AS_POINTER.search(head):
            is_given = source is file.source and above.holds(offset) and value not in (b"", b"nullptr", b"NULL")
            is_wrapped = declared[0].count(b">") > levels  # an `optional<DataType>` compares like one, and is none
            return not (is_dereferenced or is_wrapped) and (
                not is_given or _is_pointer(file, value, Span(above.start, offset), steps - 1, inner)
            )
        if _DECLARED_AS_TEXT.search(head):
            return False
        if _DECLARED_AS_AUTO.search(head):
            is_local = source is file.source and not is_dereferenced
            return is_local and _is_pointer(file, value, Span(above.start, offset), steps - 1, inner)
    return False


def _mentions(file: Surroundings, name: bytes, above: Span) -> Iterator[tuple[Source, int]]:
    """The nearest come first."""
    source = file.source
    outside = (at for at in source.mentions(name) if not above.holds(at) and not source.function_at(at))
    for offsets in (reversed(source.mentions(name, above)), outside):
        yield from zip(repeat(source), offsets)
    for header in file.models_naming(name).values():
        yield from zip(repeat(header), header.mentions(name))
