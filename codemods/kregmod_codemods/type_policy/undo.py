"""The inverse of type-policy: writes a chain for each call of a predicate."""

import re
from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from kregmod.cpp.outline import Namespace
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD_BYTES, Directive, Span, blank, show
from kregmod.engine.draft import Draft, Project
from kregmod.kernels.chains import (
    JOINS,
    Chain,
    Term,
    canonical_type,
    find_chains,
    is_type_pointer,
    operator_of,
    unwrapped,
)
from kregmod.kernels.model import Obstacle
from kregmod.kernels.source import Source
from kregmod.kernels.tables.reading import local_names
from kregmod.messages import Message, Tally
from kregmod_codemods.generated import MARK, dependents, needing, remove_includes
from kregmod_codemods.shared import STILL_NEEDED, named_users
from kregmod_codemods.table_users import is_constexpr
from kregmod_codemods.type_policy.planning import obstacle_to_calling
from kregmod_codemods.type_policy.policies import (
    INCLUDES,
    ONNX_LOOKUP,
    ONNX_NAME,
    TABLE_TYPE,
    Policy,
    PolicyDefinition,
    definitions_in,
    definitions_in_reach,
    find_lookup,
    is_declared_outside,
    read_policies,
    short_name,
    tested_types,
)

CHAINS_RESTORED = Tally("chains_restored", "type chain", "type chains", "restored")
CALL_NEEDED = Message(
    "call-needed",
    "refusal",
    "A chain might not do what this call of a type policy does, so `undo` leaves the call.",
    "Call the predicate plainly, with a variable of type `DataType`, and run `undo` again; or write the chain by hand.",
    "if (IsHalfType(Next()))",
    "const DataType type = Next();\nif (IsHalfType(type))",
)
# Directly inside these, `a || b` needs no parentheses.
_LOOSE = frozenset(
    {
        *("parenthesized_expression", "condition_clause", "return_statement", "expression_statement"),
        *("init_declarator", "assignment_expression", "conditional_expression", "argument_list", "initializer_list"),
    }
)
_WRAPPED_IN = frozenset({"condition_clause", "return_statement", "init_declarator"})
_SIGNS_OF_ONNX = (b"onnx/defs/", b"DataTypeUtils")
POLICIES_REMOVED = Tally("policies_removed", "type policy", "type policies", "removed")
_HEADING = re.compile(rb"// Sorted type names, (?:as they were written for|in the spelling of) [\w:]+\.\s*")
# What else each of them declares that code commonly names.
_USES = {
    b"<array>": re.compile(rb"\b(?:to_)?array\b"),
    b"<string>": re.compile(rb"\b(?:\w*string|sto[a-z]{1,3}|getline|char_traits|string_literals)\b"),
    b"<string_view>": re.compile(rb"string_view"),
}


def predicates_of(project: Project) -> list[bytes]:
    """Those of all the tree's policies. A file that only calls one shows no other sign of it."""
    sources = filter(None, map(project.source, project.sources_with([TABLE_TYPE])))
    return [policy.predicate for source in sources for policy in read_policies(source).values()]


def restore_chains(draft: Draft) -> None:
    if MARK in draft.text.data:  # a generated test goes with its policy, or stays as it is
        return
    definitions = definitions_in_reach(draft)
    names: dict[bytes, Sequence[str]] = {}
    pending: set[int] = set()
    for definition in definitions:
        for offset in _calls(draft, definition):
            call = draft.text.qualifier_before(offset) + definition.policy.predicate
            if cause := _doubt(draft, definition, definitions, call):
                draft.report(CALL_NEEDED, offset, cause)
            else:
                names[call] = list(map(short_name, definition.policy.names))
                pending.add(offset)
    for chain in find_chains(draft.source, set(names)) if pending else ():
        if calls := {at for at in pending for term in chain.terms if term.predicate and term.span.holds(at)}:
            pending -= calls
            if obstacle := replace_with_comparisons(draft, chain, names):
                draft.report(CALL_NEEDED, obstacle.offset, obstacle.cause)
            else:
                draft.counts[CHAINS_RESTORED.key] += 1
    for offset in sorted(pending):
        draft.report(CALL_NEEDED, offset, "this is no plain call of the predicate in a function")


def _calls(draft: Draft, definition: PolicyDefinition) -> Iterator[int]:
    """Where the file names the predicate, outside the policy itself."""
    name, span = definition.policy.predicate, definition.span
    for offset in draft.source.mentions(name):
        is_head = draft.text.code.startswith((b"(std::string_view", b"(const "), offset + len(name))
        is_its_own = definition.path == draft.path and (span.holds(offset) if span else is_head)
        if not is_its_own and not draft.source.is_skipped(offset):
            yield offset


def _doubt(
    draft: Draft, definition: PolicyDefinition, definitions: Sequence[PolicyDefinition], call: bytes
) -> str | None:
    """Why the policy's table may not tell what the call does."""
    policy = definition.policy
    name = show(policy.predicate)
    if definition.span is None:
        return f"{name} in {definition.path} is not as kregmod wrote it"
    full_name = b"::".join(filter(None, (*policy.namespace, policy.call)))
    predicates = [other.policy.predicate for other in definitions]
    has_namesake = predicates.count(policy.predicate) > 1
    is_hidden = definition.path != draft.path and is_declared_outside(draft.source, policy, Span(0, 0))
    if has_namesake or is_hidden or not (b"::" + full_name).endswith(b"::" + call.lstrip(b":")):
        return f"`{show(call)}` may be another function than the one in {definition.path}"
    for listed in policy.names:
        if canonical_type(listed, draft.config.extra_element_types) != listed:
            return f'{name} lists "{listed}", which is not how ONNX spells a type, so a chain would match other values'
    return None


def tests_the_same(draft: Draft, result: Source) -> bool:
    headers = []
    for definition in definitions_in_reach(draft):
        if definition.path != draft.path and (header := draft.project.source(definition.path)):
            headers.append(header)
    return tested_types(draft, draft.source, headers) == tested_types(draft, result, headers)


def replace_with_comparisons(draft: Draft, chain: Chain, names: Mapping[bytes, Sequence[str]]) -> Obstacle | None:
    """`names` has the literals for each predicate. Says why, if the chain must stay as it is."""
    if obstacle := obstacle_to_calling(draft, chain):
        return obstacle
    cause = _other_behaviour(draft, chain)
    lookup = None if cause else lookup_spelling(draft, chain)
    if lookup is None:
        cause = cause or f"no header that the file includes is known to declare {draft.config.type_lookup}"
        return Obstacle("policy-unclear", chain.start, cause)
    for term in chain.terms:
        if term.predicate:
            _replace(draft, chain, term, [b'%b("%b")' % (lookup, name.encode()) for name in names[term.predicate]])
    return None


def _other_behaviour(draft: Draft, chain: Chain) -> str | None:
    assert chain.function
    if not chain.is_pure:
        return f"`{show(chain.operand)}` may have side effects, and a chain would evaluate it several times"
    if not is_type_pointer(draft.surroundings, chain.operand, chain.start):
        return f"`{show(chain.operand)}` is not known to be a `DataType`, and a chain compares addresses"
    if is_constexpr(draft, chain.function):
        return "a constexpr function cannot look a type up"
    return None


def _replace(draft: Draft, chain: Chain, term: Term, lookups: Sequence[bytes]) -> None:
    text = draft.text
    node = unwrapped(term.node)
    span = span_of(node)
    inner = unwrapped(term.operand)
    lines = _without(text.data, text.comments_in(*span_of(inner)))[inner.start_byte : inner.end_byte].splitlines()
    operand = b" ".join(filter(None, map(bytes.strip, lines)))
    if inner.type == "binary_expression":
        operand = b"(" + operand + b")"
    relation = b" != " if term.negated else b" == "
    is_grouped = _needs_parentheses(node, negated=term.negated)
    join = b" " + JOINS[term.negated][0].encode() + _gap(draft, chain, node, is_grouped=is_grouped)
    written = join.join(operand + relation + lookup for lookup in lookups)
    if is_grouped:
        written = b"(" + written + b")"
    if text.data[span.start - 1] in WORD_BYTES:  # as in `return!IsHalf(type)`
        written = b" " + written
    draft.replace(span.start, span.end, written)
    line = text.line_start(chain.span.start)
    for start, end in text.comments_in(*span):
        draft.insert_lines(line, [text.indent(line) + text.data[start:end]])


def _needs_parentheses(node: Node, *, negated: bool) -> bool:
    """Also for `&&` inside `||`, of which compilers warn."""
    parent = node.parent
    return parent is None or not (parent.type in _LOOSE or operator_of(parent) in JOINS[negated])


def _gap(draft: Draft, chain: Chain, node: Node, *, is_grouped: bool) -> bytes:
    """A line for each comparison where the condition is a statement's own, as clang-format aligns it; else a space."""
    text = draft.text
    root = unwrapped(chain.root)
    holder = chain.root.parent
    statement = holder.parent if holder and holder.type != "return_statement" else holder
    if is_grouped or holder is None or statement is None or holder.type not in _WRAPPED_IN:
        return b" "
    if node.parent and node.parent.type == "parenthesized_expression" and node != root:
        return b" "
    rest_of_line = text.code[holder.end_byte : text.line_end(holder.end_byte)].strip()
    lead = text.code[text.line_start(statement.start_byte) : statement.start_byte].strip()
    if lead not in (b"", b"} else") or rest_of_line not in (b"", b"{", b";"):
        return b" "
    indent = text.indent(root.start_byte)
    column = root.start_byte - text.line_start(root.start_byte)
    return text.newline + indent + b" " * (column - len(indent))


def lookup_spelling(draft: Draft, chain: Chain) -> bytes | None:
    """None if nothing shows that the function is declared there."""
    assert chain.function
    plain = draft.config.type_lookup.encode()
    name = draft.config.type_lookup_name
    for offset in draft.source.mentions(name, Span(chain.function.body.start, chain.span.end)):
        written = draft.text.qualifier_before(offset) + name
        if written.endswith(plain) and chain.span.holds(offset):
            return written
    lookup = find_lookup(draft, chain.start) or (ONNX_LOOKUP if _has_onnx(draft) else None)
    if lookup is None:
        return None
    return plain if _is_in_sight(draft, chain, lookup.namespace) else b"::" + lookup.qualified(draft.config)


def _has_onnx(draft: Draft) -> bool:
    if draft.config.type_lookup != ONNX_NAME:
        return False
    texts = [draft.text.code, *(directive.body for directive in draft.text.directives)]
    texts += map(draft.project.includes.text_of, draft.surroundings.headers)
    return any(sign in text for text in texts for sign in _SIGNS_OF_ONNX)


def _is_in_sight(draft: Draft, chain: Chain, home: Namespace) -> bool:
    source, lookup = draft.source, draft.lookup
    body = source.outline.body_at(chain.start)
    assert body
    usings = local_names(source.syntax, source.syntax.path_to(body, chain.span), chain.start).usings
    context = lookup.function_context(chain.function, source.namespace_at(chain.start))
    return any(home in level for level in lookup.levels(context, chain.start, usings))


def remove_policies(draft: Draft) -> None:
    removed = []
    for definition in definitions_in(draft.path, draft.source):
        if draft.source.is_skipped(definition.policy.size.start):
            continue
        users = _other_users(draft, definition.policy)
        if cause := _need(draft, definition, users):
            draft.report(STILL_NEEDED, definition.policy.size.start, f"{show(definition.policy.table)} stays{cause}")
        elif definition.span:
            removed.append(with_frame(draft, definition.policy, definition.span))
            for test in users:
                draft.remove_file(test)
    for span in removed:
        draft.delete(*span)
    draft.counts[POLICIES_REMOVED.key] += len(removed)
    if removed:
        remove_includes(draft, spare_includes(draft, removed))


def _other_users(draft: Draft, policy: Policy) -> list[str]:
    """The other files that may name the policy."""
    project = draft.project
    if not draft.is_header and not dependents(project, draft.path):
        return []
    paths = project.sources_with([policy.predicate, policy.table, policy.table_check])
    sources = {path: project.source(path) for path in paths if path != draft.path}
    return [path for path, source in sources.items() if source is None or _is_named(policy, source, [])]


def _is_named(policy: Policy, source: Source, apart_from: list[Span]) -> bool:
    names = rb"\b(?:%b|%b|%b)\b" % (policy.predicate, policy.table, policy.table_check)
    return re.search(names, _code_and_macros(source, apart_from)) is not None


def _code_and_macros(source: Source, apart_from: list[Span]) -> bytes:
    bodies = [directive.body for directive in source.text.directives if directive.name != b"include"]
    return b" ".join([_without(source.text.code, apart_from), *bodies])


def _without(data: bytes, spans: Sequence[Span]) -> bytes:
    rest = bytearray(data)
    for span in spans:
        blank(rest, *span)
    return bytes(rest)


def _need(draft: Draft, definition: PolicyDefinition, users: list[str]) -> str | None:
    text, span = draft.text, definition.span
    message = b'"%b must be sorted, with no empty or repeated name"' % definition.policy.table
    if span is None or text.comments_in(*span) or message not in text.data[span.start : span.end]:
        return ": it was edited"
    if _is_named(definition.policy, draft.source, [span]):
        return ": this file uses it"
    left = needing(draft, users)
    return f", for {named_users(left)}" if left else None


def with_frame(draft: Draft, policy: Policy, span: Span) -> Span:
    """With its heading, and with its own namespace if nothing else is in that."""
    text = draft.text
    start, end = span
    for comment in text.comments_in(text.lead_start(start), start)[-1:]:
        if _HEADING.fullmatch(text.data, comment.start, start):
            start = comment.start
    if not policy.internal:
        return Span(start, end)
    opening = re.compile(rb"namespace %b \{\s*\Z" % policy.internal).search(text.data, 0, start)
    closing = re.compile(rb"\s*\}(?: +// namespace %b\b)?" % policy.internal).match(text.data, end)
    return Span(opening.start(), closing.end()) if opening and closing else Span(start, end)


def spare_includes(draft: Draft, removed: list[Span]) -> list[Directive]:
    """Those of a policy's includes whose type the rest of the file does not name."""
    rest = _code_and_macros(draft.source, removed)
    includes = [item for item in draft.text.directives if item.name == b"include" and item.body.strip() in INCLUDES]
    return [item for item in includes if not _USES[item.body.strip()].search(rest)]
