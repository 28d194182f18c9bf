"""Finds or defines a policy for each chain, or refuses the chain, and writes the calls."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from string import digits

from tree_sitter import Node

from kregmod.cpp import conditions
from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.outline import Namespace
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD_BYTES, Span, show
from kregmod.engine.draft import Draft, is_taken
from kregmod.engine.including import add_includes, build_guards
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
from kregmod.kernels.source import Source
from kregmod.kernels.tables.placement import has_c_linkage, obstacle_above
from kregmod.messages import Message
from kregmod.messages.engine import message_for
from kregmod.workspace.tree import matches, stem_of
from kregmod_codemods.generated import create_like_neighbours, in_namespace, render, test_path, tests_naming
from kregmod_codemods.shared import TEST_FOLDERS, TEST_LEFT_OUT, cxx_standard, free_name, words_of
from kregmod_codemods.type_policy.policies import (
    INCLUDES,
    ONNX_LOOKUP,
    ONNX_NAME,
    POLICY_LITERAL_NAMES,
    POLICY_NEEDS_CXX17,
    POLICY_SIDE_EFFECTS,
    POLICY_UNCLEAR,
    POLICY_UNKNOWN_TYPE,
    POLICY_VARIABLES,
    TYPE_NAMES,
    TYPE_POLICY_NAMES,
    Policy,
    define,
    definition_of,
    find_lookup,
    heads_naming,
    is_named,
    other_users,
    read_policies,
    refill,
    short_name,
    spelled,
)

_CXX_ONLY = re.compile(rb"\b(?:namespace|class|template)\b|::")


def _can_hold_code(header: Source) -> bool:
    """It must be C++ only, and safe to include twice."""
    text = header.text
    if header.is_skipped(0) or b"__cplusplus" in text.data or not _CXX_ONLY.search(text.code):
        return False
    has_pragma_once = any(directive.body.split() == [b"once"] for directive in text.directives)
    return has_pragma_once or header.preprocessor.include_guard is not None


def _is_upset_by_an_includer(draft: Draft, header: str, offset: int) -> bool:
    """Whether another file that is compiled with the header has a macro or a `std` that a policy would trip on."""
    includes = draft.project.includes
    others = set(includes.companions(header)).difference(draft.surroundings.headers, [draft.path])
    if any(macro.name in POLICY_VARIABLES for path in others for macro in includes.skim(path).macros):
        return True
    return hiding_std(includes, sorted(others), draft.source.namespace_at(offset)) is not None


def own_header(draft: Draft, offset: int) -> Draft | None:
    """The companion for the header with the file's name, if the code at the offset sees it and it may be edited."""
    if draft.is_header:
        return None
    project, text = draft.project, draft.text
    for directive in text.directives_in(0, text.next_code(0)):
        for path in project.includes.resolve(directive, draft.path).headers:
            if stem_of(path) != stem_of(draft.path) or not project.may_edit(path):
                continue
            header = project.source(path)
            if header is None:
                return None
            in_force = covers(draft.source.guards_at(directive.start), draft.source.guards_at(offset))
            if in_force and _can_hold_code(header) and not _is_upset_by_an_includer(draft, path, offset):
                return draft.companion(path, header)
    return None


def place_in_header(header: Source, namespace: Namespace, guards: Guards) -> int | None:
    """The last line of the header's innermost block that code in this namespace, under these guards, would see."""
    text, outline = header.text, header.outline
    ends = []
    for block in sorted(outline.blocks, key=lambda block: (len(block.path), block.open)):
        in_sight = all(block.path) and namespace[: len(block.path)] == block.path
        if in_sight and not has_c_linkage(header, block.open + 1):
            ends.append(outline.closing[block.open])
    if not ends:
        guard = header.preprocessor.include_guard
        ends.append(guard.directives[-1].start if guard else len(text.data))
    for end in reversed(ends):
        if text.starts_line(end) and covers(build_guards(header, end), guards):
            return text.line_start(end)
    return None


def internal_namespace(draft: Draft, header: Draft) -> bytes:
    """No other header gets the same one, or the linker could take one `inline` table for both."""
    for policy in read_policies(header.source).values():
        if policy.internal:
            return policy.internal
    key = _key(header.path)
    namesakes = [path for path in draft.project.tree.headers if _key(path) == key]
    words = words_of(os.fsencode(stem_of(header.path) if namesakes == [header.path] else header.path))
    if not words or words[0][0].isdigit():
        words.insert(0, "types")
    return free_name("_".join([*words, "internal"]).encode(), partial(is_taken, draft), b"")


def _key(path: str) -> str:
    return "".join(filter(str.isalnum, stem_of(path))).lower()


class PolicyChoice:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        lookups = draft.source.mentions(draft.config.type_lookup_name)
        self._header = own_header(draft, lookups[0]) if lookups else None
        self._files = [draft, self._header] if self._header else [draft]
        # By call, with the file that holds it.
        self.known = {
            call: (file, policy) for file in self._files for call, policy in read_policies(file.source).items()
        }
        self._called: set[bytes] = set()
        self._numbers: Counter[str] = Counter()
        self._defined: dict[Draft, list[int]] = defaultdict(list)

    def policy_for(self, chain: Chain, names: tuple[str, ...]) -> Policy | None:
        """One that stands for these names and the predicates that the chain calls; None after a refusal."""
        called = set(chain.predicates)
        policy = self._fold(chain, called, names) if called else self._find_or_define(chain, names)
        if policy:
            self._called.add(policy.call)
        return policy

    def add_includes(self) -> None:
        for file, offsets in self._defined.items():
            add_includes(file, INCLUDES, offsets)

    def _fold(self, chain: Chain, called: set[bytes], names: tuple[str, ...]) -> Policy | None:
        file, policy = self.known[min(called)]
        names = tuple(sorted({*names, *policy.names}))
        if len(called) == 1 and (names == policy.names or self._may_refill(chain, file, policy)):
            return self._refilled(file, policy, names)
        cause = f"{show(policy.table)} was edited, or another test uses it, so no type is added to it"
        self._draft.report(POLICY_UNCLEAR, chain.start, cause)
        return None

    def _may_refill(self, chain: Chain, file: Draft, policy: Policy) -> bool:
        """Whether the policy is as kregmod wrote it, and only the chain and tests use it."""
        draft, definition = self._draft, definition_of(file.source, policy)
        if definition is None or file.text.comments_in(*policy.literals):
            return False
        own: dict[Draft, list[Span]] = {file: [], draft: [term.span for term in chain.terms]}
        own[file].append(definition)
        users = set(other_users(file, policy)) - {draft.path}
        is_shared = any(is_named(policy, home.source, spans) for home, spans in own.items())
        return not is_shared and all(matches(path, draft.config.get(TEST_FOLDERS)) for path in users)

    def _refilled(self, file: Draft, policy: Policy, names: tuple[str, ...]) -> Policy:
        if names != policy.names:
            refill(file, policy, names)
            policy = policy._replace(names=names)
            self.known[policy.call] = file, policy
        return policy

    def _find_or_define(self, chain: Chain, names: tuple[str, ...]) -> Policy | None:
        file, offset = self._place(chain)
        base = self._stem(chain, shared=file is not self._draft)
        if policy := self._reuse(chain, base, names):
            return policy
        policy = Policy(base, names, file.source.namespace_at(offset), build_guards(file.source, offset))
        for home in self._files:
            if heads_naming(home.source, policy):
                cause = f"{home.path} has a policy `{show(policy.predicate)}` already, and kregmod adds no second one"
                self._draft.report(POLICY_UNCLEAR, chain.start, cause)
                return None
        if file is self._header:
            policy = policy._replace(internal=internal_namespace(self._draft, file))
        policy = self._with_free_stem(policy)
        if file.text.starts_line(offset):
            offset = file.text.line_start(offset)
        define(file, offset, policy)
        self._defined[file].append(offset)
        self.known[policy.call] = file, policy
        return policy

    def _place(self, chain: Chain) -> tuple[Draft, int]:
        """In the header, where a test can reach it, else above the function."""
        source = self._draft.source
        if self._header:
            offset = place_in_header(
                self._header.source, source.namespace_at(chain.start), source.guards_at(chain.start)
            )
            if offset is not None:
                return self._header, offset
        assert chain.function
        return self._draft, source.text.lead_start(chain.function.item.start)

    def _reuse(self, chain: Chain, base: str, names: tuple[str, ...]) -> Policy | None:
        """A policy that is there already: from an interrupted run, or for the same chain."""
        namespace, guards = self._draft.source.namespace_at(chain.start), self._draft.source.guards_at(chain.start)
        for file, policy in sorted(self.known.values(), key=lambda item: item[1].names != names):
            # Taking an upstream's version of the file leaves its table without a caller.
            if policy.stem.rstrip(digits) != base or (policy.names != names and policy.call in self._called):
                continue
            is_visible = namespace[: len(policy.namespace)] == policy.namespace and covers(policy.guards, guards)
            if is_visible and (policy.names == names or self._may_refill(chain, file, policy)):
                return self._refilled(file, policy, names)
        return None

    def _with_free_stem(self, policy: Policy) -> Policy:
        base = policy.stem
        while True:
            self._numbers[base] += 1
            if self._numbers[base] > 1:
                policy = policy._replace(stem=f"{base}{self._numbers[base]}")
            if policy.call not in self.known and not any(is_taken(self._draft, name) for name in policy.identifiers):
                return policy

    def _stem(self, chain: Chain, *, shared: bool) -> str:
        assert chain.function
        if configured := self._draft.config.get(TYPE_POLICY_NAMES).get(chain.function.name.decode()):
            return configured
        # Other files may have a function of this name, and their headers should not clash.
        owners = os.fsencode(stem_of(self._draft.path) if shared else ""), *chain.function.qualifier
        words = words_of(b"_".join(owners)) + words_of(chain.function.name, without="is")
        return "".join(map(str.capitalize, words)).removesuffix("Type") + "Type"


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
            draft.replace(*cut, _separator(draft, cut))
        _keep_comments(draft, root.start_byte, sorted(cuts + rewritten[root]))


def _separator(draft: Draft, cut: Span) -> bytes:
    """Keeps words apart that only the cut parted, as in `small or(a == b)or large`."""
    data = draft.text.data
    return b" " if data[cut.end - 1] == ord(")") and data[cut.end] in WORD_BYTES else b""


def _write_call(draft: Draft, chain: Chain, predicate: bytes) -> tuple[Span, Span]:
    """Returns what it replaced, on either side of the operand."""
    start, end = chain.terms[0].span
    operand = span_of(unwrapped(chain.terms[0].operand))
    gap = b" " if draft.text.data[start - 1] in WORD_BYTES else b""  # as in `return(a == b)`
    draft.replace(start, operand.start, gap + b"!" * chain.negated + predicate + b"(")
    draft.replace(operand.end, end, b")")
    return Span(start, operand.start), Span(operand.end, end)


def _keep_comments(draft: Draft, condition: int, removed: list[Span]) -> None:
    text = draft.text
    if comments := [comment.of(text.data) for span in removed for comment in text.comments_in(*span)]:
        draft.insert_lines(text.line_start(condition), [text.indent(condition) + comment for comment in comments])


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
        if (standard := cxx_standard(draft, draft.path)) < 17:
            return POLICY_NEEDS_CXX17, f"the tree builds as C++{standard:02}"
        return None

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
    condition = conditions.spelled(policy.guards)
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
        lines.append(f'  EXPECT_{verdict}({policy.predicate.decode()}(to_type("{short_name(name)}")));\n')
    return "".join(lines)
