"""The inverse of type-policy: writes a chain for each call of a predicate."""

import re
from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from kregmod.cpp.outline import Namespace
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD_BYTES, Directive, Span, show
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
from kregmod_codemods.generated import MARK, code_and_macros, needing, remove_includes
from kregmod_codemods.shared import STILL_NEEDED, named_users
from kregmod_codemods.table_users import is_constexpr
from kregmod_codemods.type_policy.planning import obstacle_to_calling
from kregmod_codemods.type_policy.policies import (
    ONNX_LOOKUP,
    ONNX_NAME,
    TABLE_TYPE,
    Policy,
    definition_of,
    find_lookup,
    heads_naming,
    is_named,
    other_users,
    read_policies,
    short_name,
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
    calls = dict(_trusted_calls(draft))
    pending = set(calls)
    names = {
        draft.text.qualifier_before(offset) + policy.predicate: list(map(short_name, policy.names))
        for offset, policy in calls.items()
    }
    for chain in find_chains(draft.source, set(names)) if pending else ():
        if inside := {at for at in pending for term in chain.terms if term.predicate and term.span.holds(at)}:
            pending -= inside
            if obstacle := replace_with_comparisons(draft, chain, names):
                draft.report(CALL_NEEDED, obstacle.offset, obstacle.cause)
            else:
                draft.counts[CHAINS_RESTORED.key] += 1
    for offset in sorted(pending):
        draft.report(CALL_NEEDED, offset, "this is no plain call of the predicate in a function")


def headers_with_policies(draft: Draft) -> dict[str, Source]:
    project = draft.project
    return project.sources.readable(project.tree.files_with(draft.surroundings.headers, [TABLE_TYPE]))


def _may_mean(call: bytes, policy: Policy) -> bool:
    return b"::".join((b"", *filter(None, policy.namespace), policy.call)).endswith(b"::" + call.lstrip(b":"))


def _trusted_calls(draft: Draft) -> Iterator[tuple[int, Policy]]:
    """Where the file names a predicate whose table tells what a chain would do. Reports the other places."""
    homes = {draft.path: draft.source} | headers_with_policies(draft)
    for path, home in homes.items():
        for policy in read_policies(home).values():
            definition = definition_of(home, policy)
            own = [*heads_naming(home, policy), definition or Span(0, 0)] if home is draft.source else []
            is_alone = sum(bool(heads_naming(other, policy)) for other in homes.values()) == 1
            odd = [name for name in policy.names if canonical_type(name, draft.config.extra_element_types) != name]
            for offset in draft.source.mentions(policy.predicate):
                call = draft.text.qualifier_before(offset) + policy.predicate
                if draft.source.is_skipped(offset) or any(span.holds(offset) for span in own):
                    continue
                if not (definition and is_alone and _may_mean(call, policy)):
                    draft.report(CALL_NEEDED, offset, f"`{show(call)}` may not be what kregmod wrote in {path}")
                elif odd:
                    draft.report(CALL_NEEDED, offset, f'`{show(call)}` lists "{odd[0]}", which ONNX does not spell so')
                else:
                    yield offset, policy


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
    if any(term.predicate and draft.text.comments_in(*term.span) for term in chain.terms):
        return "the call has a comment in it"
    if is_constexpr(draft, chain.function):
        return "a constexpr function cannot look a type up"
    return None


def _replace(draft: Draft, chain: Chain, term: Term, lookups: Sequence[bytes]) -> None:
    text = draft.text
    node, inner = unwrapped(term.node), unwrapped(term.operand)
    operand = re.sub(rb"\s*\n\s*", b" ", span_of(inner).of(text.data))
    if inner.type == "binary_expression":
        operand = b"(" + operand + b")"
    relation = b" != " if term.negated else b" == "
    is_grouped = _needs_parentheses(node, negated=term.negated)
    join = b" " + JOINS[term.negated][0].encode() + _gap(draft, chain, node, is_grouped=is_grouped)
    written = join.join(operand + relation + lookup for lookup in lookups)
    if is_grouped:
        written = b"(" + written + b")"
    if text.data[node.start_byte - 1] in WORD_BYTES:  # as in `return!IsHalf(type)`
        written = b" " + written
    draft.replace(*span_of(node), written)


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
    return text.newline + text.indent(root.start_byte).ljust(root.start_byte - text.line_start(root.start_byte))


def lookup_spelling(draft: Draft, chain: Chain) -> bytes | None:
    """None if nothing shows that the function is declared there."""
    plain = draft.config.type_lookup.encode()
    name = draft.config.type_lookup_name
    for offset in draft.source.mentions(name, chain.span):
        written = draft.text.qualifier_before(offset) + name
        if written.endswith(plain):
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
    for policy in read_policies(draft.source).values():
        start, span = policy.size.start, definition_of(draft.source, policy)
        if draft.source.is_skipped(start):
            continue
        users = other_users(draft, policy)
        message = b'"%b must be sorted, with no empty or repeated name"' % policy.table
        if span is None or draft.text.comments_in(*span) or message not in draft.text.data:
            draft.report(STILL_NEEDED, start, f"{show(policy.table)} stays: it was edited")
        elif left := [draft.path] if is_named(policy, draft.source, [span]) else needing(draft, users):
            draft.report(STILL_NEEDED, start, f"{show(policy.table)} stays, for {named_users(left)}")
        else:
            removed.append(with_frame(draft, policy, span))
            for test in users:
                draft.remove_file(test)
    for span in removed:
        draft.delete(*span)
    draft.counts[POLICIES_REMOVED.key] += len(removed)
    if removed:
        remove_includes(draft, spare_includes(draft, removed))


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
    rest = code_and_macros(draft.source, removed)
    spare = [spelling for spelling, use in _USES.items() if not use.search(rest)]
    return [directive for directive in draft.text.directives if directive.included in spare]
