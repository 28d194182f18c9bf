"""A policy is a sorted table of type names with its predicate. This reads, writes and extends policies."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import Span
from kregmod.cpp.tokens import split_tokens
from kregmod.engine.draft import Draft
from kregmod.engine.including import build_guards
from kregmod.engine.rows import LINE_LENGTH
from kregmod.kernels.chains import canonical_type, find_chains
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod.messages import Message
from kregmod.workspace.settings import Config, Setting
from kregmod_codemods.generated import code_and_macros, dependents, render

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
    \{ \s* (?P<names> "[ ]*" (?: [\s,]* "[ ]*" )* ) [\s,]* \}
    """,
    re.VERBOSE,
)
_INTERNAL = re.compile(rb"\w+_internal\d*")
_LITERAL = re.compile(rb'"( *)"')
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
    literals: Span = Span(0, 0)  # from the first name to the last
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
    def identifiers(self) -> tuple[bytes, bytes, bytes]:
        """The predicate, the table, and the function that checks the table."""
        return self.predicate, self.table, f"Are{self.stem}sValid".encode()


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
    files = {draft.path: draft.source} | draft.surroundings.models_naming(name)
    for path, source in files.items():
        for at in source.mentions(name, Span(0, offset) if path == draft.path else None):
            body = source.outline.body_at(at)
            is_member = body and owners and source.mentions(owners[-1], source.outline.head(body))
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
        quoted = [literal.span(1) for literal in _LITERAL.finditer(text.code, *match.span("names"))]
        names = tuple(text.data[start:end].decode(errors="replace") for start, end in quoted)
        namespace, guards = source.namespace_at(match.start()), build_guards(source, match.start())
        size, literals = Span(*match.span("size")), Span(*match.span("names"))
        policy = Policy(match["stem"].decode(), names, namespace, guards, size, literals)
        is_static = text.code.endswith(b"static constexpr ", 0, match.start())
        if namespace and _INTERNAL.fullmatch(namespace[-1]) and not is_static:
            policy = policy._replace(namespace=namespace[:-1], internal=namespace[-1])
        found[policy.call] = policy
    return found


def define(draft: Draft, offset: int, policy: Policy) -> None:
    """Writes the policy at the start of a line."""
    text = draft.text
    relation = "as they were written for" if draft.config.get(TYPE_NAMES) == "literal" else "in the spelling of"
    block = render(
        "policy.h.in",
        comment=f"Sorted type names, {relation} {draft.config.type_lookup}.",
        size=str(len(policy.names)),
        stem=policy.stem,
        names="".join(f'    "{name}",\n' for name in policy.names),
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


def refill(draft: Draft, policy: Policy, names: Sequence[str]) -> None:
    """Replaces the names of a table."""
    text, (start, end) = draft.text, policy.literals
    gap = text.newline + text.indent(start) if text.starts_line(start) else b" "
    draft.replace(*policy.size, b"%d" % len(names))
    draft.replace(start, end, (b"," + gap).join(f'"{name}"'.encode() for name in names))


def definition_of(source: Source, policy: Policy) -> Span | None:
    """The table and its functions; None if those are not as kregmod wrote them."""
    text = source.text
    match = _pattern(policy).search(text.code, text.line_start(policy.size.start))
    if match is None or match.start() > policy.size.start or text.directives_in(*match.span()):
        return None
    span = Span(*match.span())
    return span if all(span.holds(head.start) for head in heads_naming(source, policy)) else None


def heads_naming(source: Source, policy: Policy) -> list[Span]:
    """Of the functions that have the predicate's name, from that name on."""
    return [
        Span(offset, head.end)
        for head, _ in heads_and_bodies(source)
        for offset in source.mentions(policy.predicate, head)
        if b"=" not in source.text.code[head.start : offset]
    ]


def is_named(policy: Policy, source: Source, apart_from: Sequence[Span] = ()) -> bool:
    """Whether code or a macro names any part of the policy."""
    names = rb"\b(?:%b|%b|%b)\b" % policy.identifiers
    return re.search(names, code_and_macros(source, apart_from)) is not None


def other_users(home: Draft, policy: Policy) -> list[str]:
    """The other files that may name the policy."""
    project = home.project
    if not home.is_header and not dependents(project, home.path):
        return []
    sources = {path: project.source(path) for path in project.sources_with(policy.identifiers) if path != home.path}
    return [path for path, source in sources.items() if source is None or is_named(policy, source)]


def _pattern(policy: Policy) -> re.Pattern[bytes]:
    """The tokens of the template, with any white space between them."""
    text = render(
        "policy.h.in",
        comment="",
        size="SIZE",
        names="NAMES",
        stem=policy.stem,
        variable=_SPECIFIERS,
        function=_SPECIFIERS,
        overload=_SPECIFIERS,
    )
    tokens = split_tokens(text.partition(b"\n")[2])  # without the heading
    pieces = [rb'"[ ]*"' if token.startswith(b'"') else _WILDCARDS.get(token, re.escape(token)) for token in tokens]
    return re.compile(rb"\s*".join(pieces))


def tested_types(draft: Draft, source: Source, headers: Iterable[Source]) -> set[tuple[object, ...]]:
    """Which function tests which operand for which type, through comparisons or policies."""
    known = {call: policy for file in (source, *headers) for call, policy in read_policies(file).items()}
    for policy in list(known.values()):  # code in another namespace spells the call with more of its name
        for offset in source.mentions(policy.predicate):
            known.setdefault(source.text.qualifier_before(offset) + policy.predicate, policy)
    predicates = {policy.predicate for policy in known.values()}
    return {
        (function, source.guards_at(term.span.start), chain.operand, chain.negated, spelled(draft, name))
        for chain in find_chains(source, known)
        if (function := chain.function and chain.function.full_name) not in predicates
        for term in chain.terms
        for name in (known[term.predicate].names if term.literal is None else [term.literal])
    }
