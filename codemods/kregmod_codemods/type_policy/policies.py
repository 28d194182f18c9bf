"""A policy is a sorted table of type names with its predicate. This reads, writes and extends policies."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import Span
from kregmod.cpp.tokens import split_tokens
from kregmod.engine.draft import Draft, headers_naming
from kregmod.engine.including import build_guards
from kregmod.engine.rows import LINE_LENGTH
from kregmod.kernels.chains import canonical_type, find_chains
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod.messages import Message
from kregmod.workspace.settings import Config, Setting
from kregmod_codemods.generated import render

_HALF = 'DataTypeUtils::ToType("float16")'
_BRAIN = 'DataTypeUtils::ToType("bfloat16")'

POLICY_SIDE_EFFECTS = Message(
    "policy-side-effects",
    "refusal",
    "One call in place of the chain would run code that may have side effects less often.",
    "Store the value in a variable first, or list the getter in `pure-calls`.",
    f"if (Next() == {_HALF} || Next() == {_BRAIN})",
    f"const auto type = Next();\nif (type == {_HALF} || type == {_BRAIN})",
)
POLICY_UNKNOWN_TYPE = Message(
    "policy-unknown-type",
    "refusal",
    "ONNX does not know a type name in the chain.",
    "Correct the name, or add a newer element type to `extra-element-types`.",
    'DataTypeUtils::ToType("half")',
    _HALF,
)
POLICY_NEEDS_CXX17 = Message(
    "policy-needs-cxx17",
    "refusal",
    "The table needs `std::string_view`, and the tree builds as C++14 or older.",
    "Skip type-policy, or set `cxx-standard` if the tree does build as C++17.",
    "set(CMAKE_CXX_STANDARD 14)",
    "set(CMAKE_CXX_STANDARD 17)",
)
POLICY_UNCLEAR = Message(
    "policy-unclear",
    "refusal",
    "The chain depends on an #if or a macro, is not understood, or would change a table that other code uses.",
    "Edit the chain or the table by hand, or mark the function `// kregmod: skip`.",
    f"if (type == {_HALF}\n#ifdef BRAIN\n    || type == {_BRAIN}\n#endif\n)",
    f"if (type == {_HALF} || type == {_BRAIN})",
)
POLICY_LITERAL_NAMES = Message(
    "policy-literal-names",
    "warning",
    '`type-names = "literal"` changes behaviour: a tensor\'s type is `tensor(float16)`, not `float16`.',
    "Remove the setting to keep today's behaviour.",
    '"float16",',
    '"tensor(float16)",',
)
POLICY_VARIABLES = (b"name", b"previous", b"type")
TYPE_NAMES = Setting("type-names", "canonical", "canonical|literal", '"canonical" or "literal"')
TYPE_POLICY_NAMES = Setting(
    "type-policy-names",
    {"GetCpuPreferredNodes": "UnsupportedCpuFallbackType"},
    r"[A-Za-z_]\w*",
    "a table of C++ identifiers",
)
TABLE_TYPE = b"std::array<std::string_view,"
INCLUDES = (b"<array>", b"<string>", b"<string_view>")
# std::array<std::string_view, 2> kHalfTypes{"    ", "    "}, with the contents of strings blank
_TABLE = re.compile(
    rb"""
    std::array<std::string_view, \s* (?P<size>\d+) > \s*
    k(?P<stem>\w+)s \s*
    \{ (?P<names> (?: \s* "[ ]*" \s* ,? )+ \s* ) \}
    """,
    re.VERBOSE,
)
_INTERNAL = re.compile(rb"\w+_internal\d*")
_LITERAL = re.compile(rb'" *"')
_POINTER_PREDICATE = re.compile(rb"\bIs(\w+)\(const std::string\s*\*")
_SPECIFIERS = "SPECIFIERS"
# What the placeholders of the template may stand for, in any release.
_WILDCARDS = {
    _SPECIFIERS.encode(): rb"(?:(?:\[\[maybe_unused\]\]|static|inline|constexpr)\s+)+",
    b"SIZE": rb"\d+",
    b"NAMES": rb'(?:"[ ]*"\s*,?\s*)+',
}


class Policy(NamedTuple):
    stem: str  # kXs and IsX have the stem X
    names: tuple[str, ...]
    namespace: tuple[bytes, ...]
    guards: tuple[str, ...]
    size: Span = Span(0, 0)
    literals: tuple[Span, ...] = ()
    internal: bytes = b""  # in a header, its own namespace inside `namespace`

    @property
    def call(self) -> bytes:
        """How code in `namespace` names the predicate."""
        return self.internal + b"::" + self.predicate if self.internal else self.predicate

    @property
    def predicate(self) -> bytes:
        return f"Is{self.stem}".encode()

    @property
    def table(self) -> bytes:
        return f"k{self.stem}s".encode()

    @property
    def table_check(self) -> bytes:
        return f"Are{self.stem}sValid".encode()


def spelled(draft: Draft, name: str) -> str:
    """As ONNX spells a type name; one that it does not know stays as it is."""
    return canonical_type(name, draft.config.extra_element_types) or name


def short_name(name: str) -> str:
    """`float16` for `tensor(float16)`, as chains are written."""
    return name.removeprefix("tensor(").removesuffix(")") if name.startswith("tensor(") else name


class TypeLookup(NamedTuple):
    """Where the function of the setting `type-lookup` is declared."""

    header: str
    namespace: Namespace  # in which the setting's spelling names it

    def qualified(self, config: Config) -> bytes:
        return b"::".join((*filter(None, self.namespace), config.type_lookup.encode()))


ONNX_NAME = "DataTypeUtils::ToType"
ONNX_LOOKUP = TypeLookup("onnx/defs/data_type_utils.h", (b"ONNX_NAMESPACE", b"Utils"))


def find_lookup(draft: Draft, offset: int) -> TypeLookup | None:
    """The tree's own declaration: in the file above the offset, or in one of its headers."""
    *owners, name = draft.config.type_lookup.encode().split(b"::")
    for path in (draft.path, *headers_naming(draft, name)):
        source = draft.source if path == draft.path else draft.project.source(path)
        for at in source.mentions(name, Span(0, offset) if path == draft.path else None) if source else ():
            assert source
            body = source.outline.body_at(at)
            head = Span(source.outline.item(body).start, body.start) if body else None
            is_member = head and owners and source.mentions(owners[-1], head)
            scope = (*source.namespace_at(at), *owners[-1:]) if is_member else source.namespace_at(at)
            depth = max(len(scope) - len(owners), 0)
            # Calls are qualified, and the declaration is not.
            if not source.text.qualifier_before(at) and (is_member or not body) and list(scope[depth:]) == owners:
                return TypeLookup(path, scope[:depth])
    return None


def read_policies(source: Source) -> dict[bytes, Policy]:
    """By their calls. Only those in kregmod's own shape, whose predicate takes ONNX's `DataType`."""
    text = source.text
    stems = set(_POINTER_PREDICATE.findall(text.code))
    found = {}
    for match in _TABLE.finditer(text.code):
        if match["stem"] not in stems or text.directives_in(*match.span()):
            continue
        literals, names = [], []
        for literal in _LITERAL.finditer(text.code, *match.span("names")):
            literals.append(Span(*literal.span()))
            names.append(text.data[literal.start() + 1 : literal.end() - 1].decode(errors="replace"))
        namespace, guards = source.namespace_at(match.start()), build_guards(source, match.start())
        size = Span(*match.span("size"))
        policy = Policy(match["stem"].decode(), tuple(names), namespace, guards, size, tuple(literals))
        is_static = text.code.endswith(b"static constexpr ", 0, match.start())
        if namespace and _INTERNAL.fullmatch(namespace[-1]) and not is_static:
            policy = policy._replace(namespace=namespace[:-1], internal=namespace[-1])
        found[policy.call] = policy
    return found


def define(draft: Draft, offset: int, policy: Policy, *, literal: bool) -> None:
    """Writes the policy at the start of a line."""
    text = draft.text
    relation = "as they were written for" if literal else "in the spelling of"
    rows = [f'    "{name}",\n' for name in policy.names]
    block = render(
        "policy.h.in",
        comment=f"Sorted type names, {relation} {draft.config.type_lookup}.",
        size=str(len(policy.names)),
        table=policy.table.decode(),
        table_check=policy.table_check.decode(),
        predicate=policy.predicate.decode(),
        names="".join(rows),
        variable="inline constexpr" if policy.internal else "static constexpr",
        function="constexpr" if policy.internal else "static constexpr",
        overload="inline" if policy.internal else "[[maybe_unused]] static inline",
    )
    lines: list[bytes] = []
    for line in block.splitlines():
        if line.startswith(b"static_assert(") and 0 < draft.config.get(LINE_LENGTH) < len(line):
            condition, _, message = line.partition(b" ")
            lines += (condition, b" " * len(b"static_assert(") + message)
        else:
            lines.append(line)
    if policy.internal:
        lines = [b"namespace %b {" % policy.internal, b"", *lines, b"", b"}  // namespace " + policy.internal]
    if text.data[text.line_start(max(offset - 1, 0)) : offset].strip():
        lines.insert(0, b"")
    if offset < len(text.data):
        lines.append(b"")
    draft.insert_lines(offset, lines)


def _quoted(name: str) -> bytes:
    return f'"{name}"'.encode()


def _gap_before(draft: Draft, literal: Span) -> bytes:
    text = draft.text
    return text.newline + text.indent(literal.start) if text.starts_line(literal.start) else b" "


def refill(draft: Draft, policy: Policy, names: Sequence[str]) -> bool:
    """Replaces the names of a table, unless that would lose a comment."""
    first, last = policy.literals[0], policy.literals[-1]
    if draft.text.comments_in(first.start, last.end):
        return False
    separator = b"," + _gap_before(draft, first)
    draft.replace(policy.size.start, policy.size.end, b"%d" % len(names))
    draft.replace(first.start, last.end, separator.join(map(_quoted, names)))
    return True


def extend(draft: Draft, policy: Policy, names: Iterable[str]) -> None:
    """Adds names to a table in their sorted places."""
    text, last = draft.text, policy.literals[-1]
    new = sorted(set(names) - set(policy.names))
    draft.replace(policy.size.start, policy.size.end, b"%d" % (len(policy.names) + len(new)))
    for name in new:
        quoted = _quoted(name)
        later = [literal for listed, literal in zip(policy.names, policy.literals, strict=True) if listed > name]
        if following := next(iter(later), None):
            draft.insert(text.lead_start(following.start), quoted + b"," + _gap_before(draft, following))
        elif text.code.startswith(b",", last.end):
            draft.insert(text.trail_end(last.end + 1), _gap_before(draft, last) + quoted + b",")
        else:
            draft.insert(last.end, b"," + _gap_before(draft, last) + quoted)


class PolicyDefinition(NamedTuple):
    path: str
    policy: Policy
    span: Span | None  # None if its functions are not as kregmod wrote them


def definitions_in(path: str, source: Source) -> list[PolicyDefinition]:
    return [PolicyDefinition(path, policy, _span_of(source, policy)) for policy in read_policies(source).values()]


def definitions_in_reach(draft: Draft) -> list[PolicyDefinition]:
    """In the file and in its headers."""
    found = definitions_in(draft.path, draft.source)
    for path in headers_naming(draft, b"string_view"):
        header = draft.project.source(path) if TABLE_TYPE in (draft.project.read(path) or b"") else None
        if header:
            found += definitions_in(path, header)
    return found


def _span_of(source: Source, policy: Policy) -> Span | None:
    text = source.text
    match = _pattern(policy).search(text.code, text.line_start(policy.size.start))
    if match is None or match.start() > policy.size.start or text.directives_in(*match.span()):
        return None
    span = Span(*match.span())
    return None if is_declared_outside(source, policy, span) else span


def is_declared_outside(source: Source, policy: Policy, definition: Span) -> bool:
    """Whether the file has another function with the predicate's name, which a call might mean."""
    for head, _ in heads_and_bodies(source):
        is_its_own = definition.start <= head.start < definition.end
        for offset in () if is_its_own else source.mentions(policy.predicate, head):
            if b"=" not in source.text.code[head.start : offset]:
                return True
    return False


def _pattern(policy: Policy) -> re.Pattern[bytes]:
    """The tokens of the template, with any white space between them."""
    text = render(
        "policy.h.in",
        comment="",
        size="SIZE",
        names="NAMES",
        table=policy.table.decode(),
        table_check=policy.table_check.decode(),
        predicate=policy.predicate.decode(),
        variable=_SPECIFIERS,
        function=_SPECIFIERS,
        overload=_SPECIFIERS,
    )
    _heading, _, code = text.partition(b"\n")
    pieces = []
    for token in split_tokens(code):
        pieces.append(rb'"[ ]*"' if token.startswith(b'"') else _WILDCARDS.get(token, re.escape(token)))
    return re.compile(rb"\s*".join(pieces))


def tested_types(draft: Draft, source: Source, headers: Iterable[Source]) -> set[tuple[object, ...]]:
    """Which function tests which operand for which type, through comparisons or policies."""
    known: dict[bytes, Policy] = {}
    for file in (source, *headers):
        known.update(read_policies(file))
    for policy in list(known.values()):  # code in another namespace spells the call with more of its name
        for offset in source.mentions(policy.predicate):
            known.setdefault(source.text.qualifier_before(offset) + policy.predicate, policy)
    predicates = {policy.predicate for policy in known.values()}
    tests: set[tuple[object, ...]] = set()
    for chain in find_chains(source, set(known)):
        function = chain.function.full_name if chain.function else None
        if function in predicates:
            continue
        for term in chain.terms:
            guards = source.guards_at(term.span.start)
            names = known[term.predicate].names if term.literal is None else (term.literal,)
            for name in names:
                tests.add((function, guards, chain.operand, chain.negated, spelled(draft, name)))
    return tests
