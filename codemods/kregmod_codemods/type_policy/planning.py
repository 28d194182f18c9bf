"""Decides, chain by chain, between a call of a policy and a refusal, and writes the calls."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from tree_sitter import Node

from kregmod.cpp.text import WORD_BYTES, Span, show
from kregmod.engine.draft import Draft
from kregmod.kernels.chains import (
    Chain,
    canonical_type,
    find_chains,
    is_type_pointer,
    later_terms,
    stray_chains,
    unwrapped,
    why_unclear,
)
from kregmod.kernels.model import Obstacle
from kregmod.kernels.names.surroundings import hiding_std
from kregmod.kernels.tables.placement import has_c_linkage, obstacle_above
from kregmod.messages import Message
from kregmod.messages.engine import message_for
from kregmod_codemods.generated import create_like_neighbours, in_namespace, render, test_path, tests_naming
from kregmod_codemods.shared import TEST_LEFT_OUT, cxx_standard, words_of
from kregmod_codemods.type_policy.choice import PolicyChoice
from kregmod_codemods.type_policy.policies import (
    ONNX_LOOKUP,
    ONNX_NAME,
    POLICY_LITERAL_NAMES,
    POLICY_NEEDS_CXX17,
    POLICY_SIDE_EFFECTS,
    POLICY_UNCLEAR,
    POLICY_UNKNOWN_TYPE,
    POLICY_VARIABLES,
    TYPE_NAMES,
    Policy,
    find_lookup,
    short_name,
    spelled,
)


def obstacle_to_calling(draft: Draft, chain: Chain) -> Obstacle | None:
    """Why a chain cannot become the call of an overloaded function that is defined above the chain's own."""

    def unclear(cause: str) -> Obstacle:
        return Obstacle("policy-unclear", chain.start, cause)

    if cause := why_unclear(chain, draft.text, draft.surroundings.macros):
        return unclear(cause)
    assert chain.function
    if problem := obstacle_above(draft.source, chain.function, chain.function.body.start):
        return Obstacle(problem.code, chain.start, problem.cause)
    for name in POLICY_VARIABLES:
        if name in draft.surroundings.macros:
            return unclear(f"`{show(name)}` is a macro here, and the policy has a variable of that name")
    if has_c_linkage(draft.source, chain.item.start):
        return unclear('in `extern "C" {` the predicate cannot be overloaded')
    unit, namespace = [draft.path, *draft.surroundings.headers], draft.source.namespace_at(chain.start)
    if not chain.predicates and (path := hiding_std(draft.project.includes, unit, namespace)):
        return unclear(f"a `namespace std` in {path} hides the standard library, which a policy needs")
    return None


def replace_with_calls(draft: Draft, replacements: Sequence[tuple[Chain, bytes]]) -> None:
    """The call takes the place of the first term, where the operand is known to be safe to evaluate."""
    rewritten: dict[Node, list[Span]] = defaultdict(list)
    for chain, predicate in replacements:
        rewritten[chain.root] += _write_call(draft, chain, predicate)
    for root, cuts in later_terms(chain for chain, _ in replacements).items():
        for cut in cuts:
            draft.replace(cut.start, cut.end, _separator(draft, cut))
        _keep_comments(draft, root.start_byte, sorted(cuts + rewritten[root]))


def _separator(draft: Draft, cut: Span) -> bytes:
    """Keeps words apart that only the cut parted, as in `small or(a == b)or large`."""
    data = draft.text.data
    return b" " if data[cut.end - 1] == ord(")") and data[cut.end] in WORD_BYTES else b""


def _write_call(draft: Draft, chain: Chain, predicate: bytes) -> tuple[Span, Span]:
    """Returns what it replaced, on either side of the operand."""
    first = chain.terms[0]
    operand = unwrapped(first.operand)
    opening = predicate + b"("
    if chain.negated:
        opening = b"!" + opening
    if draft.text.data[first.span.start - 1] in WORD_BYTES:  # as in `return(a == b)`
        opening = b" " + opening
    before = Span(first.span.start, operand.start_byte)
    after = Span(operand.end_byte, first.span.end)
    draft.replace(before.start, before.end, opening)
    draft.replace(after.start, after.end, b")")
    return before, after


def _keep_comments(draft: Draft, condition: int, removed: list[Span]) -> None:
    text = draft.text
    lines = []
    for span in removed:
        for start, end in text.comments_in(*span):
            lines.append(text.indent(condition) + text.data[start:end])
    if lines:
        draft.insert_lines(text.line_start(condition), lines)


class PolicyPlanner:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._choice = PolicyChoice(draft)
        self._calls: list[tuple[Chain, bytes]] = []

    def plan(self) -> None:
        draft, source = self._draft, self._draft.source
        for chain in find_chains(source, set(self._choice.known)):
            if len(chain.terms) > 1 and chain.literals and not source.is_skipped(chain.start):
                self._plan_chain(chain)
        for offset in stray_chains(source):
            if not source.is_skipped(offset):
                draft.report(POLICY_UNCLEAR, offset, "the chain is in a macro, or outside any function")
        replace_with_calls(draft, self._calls)
        self._choice.add_includes()
        if draft.project.with_tests:
            for file, policy in self._choice.known.values():
                create_test(file, policy, report_to=draft)

    def _plan_chain(self, chain: Chain) -> None:
        if refusal := self._refusal(chain):
            message, cause = refusal
            self._draft.report(message, chain.start, cause)
            return
        for run in chain.runs():
            if len(run.terms) > 1:
                self._replace(run)
            elif not run.terms[0].predicate:
                cause = "a condition that may have side effects parts this comparison from the others"
                self._draft.report(POLICY_SIDE_EFFECTS, run.start, cause)

    def _refusal(self, chain: Chain) -> tuple[Message, str] | None:
        draft = self._draft
        if obstacle := obstacle_to_calling(draft, chain):
            return message_for(obstacle.code, (POLICY_UNCLEAR,)), obstacle.cause
        if not chain.is_pure:
            return POLICY_SIDE_EFFECTS, f"`{show(chain.operand)}` may have side effects"
        for name in chain.literals:
            if canonical_type(name, draft.config.extra_element_types) is None:
                return POLICY_UNKNOWN_TYPE, f'ONNX has no type "{name}"'
        if not is_type_pointer(draft.surroundings, chain.operand, chain.start):
            return POLICY_UNCLEAR, f"`{show(chain.operand)}` is not known to be a `DataType`"
        if self._standard < 17:
            return POLICY_NEEDS_CXX17, f"the tree builds as C++{self._standard:02}"
        return None

    @cached_property
    def _standard(self) -> int:
        return cxx_standard(self._draft, self._draft.path)

    def _replace(self, chain: Chain) -> None:
        draft = self._draft
        as_written = draft.config.get(TYPE_NAMES) == "literal"
        names = {name if as_written else spelled(draft, name) for name in chain.literals}
        policy = self._choice.policy_for(chain, tuple(sorted(names)))
        if policy is None:
            return
        self._calls.append((chain, policy.call))
        draft.counts["chains_replaced"] += 1
        if respelled := [name for name in chain.literals if as_written and spelled(draft, name) != name]:
            listed, canonical = respelled[0], spelled(draft, respelled[0])
            cause = f'tensors stop matching: the table lists "{listed}", and their type is "{canonical}"'
            draft.report(POLICY_LITERAL_NAMES, chain.start, cause)


def create_test(home: Draft, policy: Policy, report_to: Draft) -> None:
    predicate = policy.predicate.decode()
    if not home.is_header:
        cause = f"no test for {predicate}: the file has no header of its own that could hold it"
        report_to.report(TEST_LEFT_OUT, 0, cause)
        return
    path = test_path(home, "_".join(words_of(policy.stem.encode())) + "_test.cc")
    if home.project.exists(path) or tests_naming(home, policy.predicate):
        return
    lookup = find_lookup(report_to, 0)
    if lookup is None and home.config.type_lookup == ONNX_NAME:
        lookup = ONNX_LOOKUP
    if lookup is None:
        cause = f"no test for {predicate}: no header of the tree declares {home.config.type_lookup}"
        report_to.report(TEST_LEFT_OUT, 0, cause)
        return
    listed = next((name for name in policy.names if short_name(name) == "float16"), policy.names[0])
    condition = policy.guards[0] if len(policy.guards) == 1 else " && ".join(f"({guard})" for guard in policy.guards)
    all_canonical = all(spelled(home, name) == name for name in policy.names)
    include = lookup.header if lookup is ONNX_LOOKUP else home.project.include_spelling(lookup.header, path)
    first, second = sorted(["gtest/gtest.h", include])
    text = render(
        "policy_test.cc.in",
        header=home.project.include_spelling(home.path, path),
        includes=f'#include "{first}"\n#include "{second}"',
        stem=policy.stem,
        predicate=predicate,
        table=policy.table.decode(),
        usings=_usings(policy),
        listed=listed,
        other=_unlisted_spelling(home, policy, listed),
        lookup="::" * (lookup is not ONNX_LOOKUP) + lookup.qualified(home.config).decode(),
        expectations=_expectations(home, policy),
        is_canonical="true" if all_canonical else "*to_type(std::string{name}) == name",
        guard=condition and f"#if {condition}\n\n",
        unguard=condition and "\n#endif\n",
        **in_namespace(b"::".join(policy.namespace).decode()),
    )
    create_like_neighbours(report_to, path, text)


def _usings(policy: Policy) -> str:
    if not policy.internal:
        return ""
    namespace = policy.internal.decode()
    return f"using {namespace}::{policy.predicate.decode()};\nusing {namespace}::{policy.table.decode()};\n\n"


def _unlisted_spelling(home: Draft, policy: Policy, listed: str) -> str:
    other = spelled(home, listed)
    if other == listed:
        other = listed.replace("tensor(", "", 1).replace(")", "", 1)
    return other + " " if other in policy.names else other


def _expectations(home: Draft, policy: Policy) -> str:
    """The names are written out again, so that a later slip in the table shows."""
    lines = []
    for name in policy.names:
        verdict = "TRUE" if spelled(home, name) in policy.names else "FALSE"
        written = short_name(name)
        lines.append(f'  EXPECT_{verdict}({policy.predicate.decode()}(to_type("{written}")));\n')
    return "".join(lines)
