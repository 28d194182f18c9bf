"""Decides, chain by chain, between a new policy, an existing one, and a refusal."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import cached_property
from string import digits

from kregmod.cpp.preprocessor import covers
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import Span, show
from kregmod.engine.draft import Draft
from kregmod.kernels.onnx_types import canonical
from kregmod.kernels.placement import has_c_linkage, obstacle_above
from kregmod.messages import Message
from kregmod.messages.engine import READING
from kregmod.workspace.patterns import matches
from kregmod.workspace.search import files_with
from kregmod.workspace.tree import CPP_FILES, stem_of
from kregmod_codemods import messages, settings
from kregmod_codemods.naming import words_of
from kregmod_codemods.type_policy import policies
from kregmod_codemods.type_policy.calls import replace_with_calls
from kregmod_codemods.type_policy.chains import Chain, ChainFinder
from kregmod_codemods.type_policy.gtest import create_test
from kregmod_codemods.type_policy.policies import Policy
from kregmod_codemods.type_policy.standard import cxx_standard

_UNQUALIFYING_WORD = re.compile(rb"\b[A-Za-z_]\w*+(?!\s*::)")  # ONNX_NAMESPACE:: is a macro, but a harmless one


class PolicyPlanner:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._source = source = draft.source
        self._literal = draft.config.get(settings.TYPE_NAMES) == "literal"
        first = source.words.offsets(draft.config.type_lookup_name)[:1]
        self._home = policies.own_header(draft, source.preprocessor.guards_at(first[0])) if first else None
        self._known = {name: (draft, policy) for name, policy in policies.read_policies(source).items()}
        if self._home:
            header = draft.companion(*self._home)
            self._known |= {name: (header, policy) for name, policy in policies.read_policies(header.source).items()}
        self._finder = ChainFinder(source, set(self._known))
        self._calls: list[tuple[Chain, bytes]] = []
        self._called: set[bytes] = set()
        self._numbers: Counter[str] = Counter()
        self._found: dict[str, list[tuple[Draft, Policy]]] = defaultdict(list)  # by stem, less its number
        self._by_names: dict[tuple[str, tuple[str, ...]], list[Policy]] = defaultdict(list)
        for target, policy in self._known.values():
            base = policy.stem.rstrip(digits)
            self._found[base].append((target, policy))
            self._by_names[base, policy.names].append(policy)
        self._defined: dict[str, list[int]] = defaultdict(list)

    def plan(self) -> None:
        draft = self._draft
        chains = self._finder.chains()
        # Where the parser had to guess, it may also have put the function's other chains together wrongly.
        misread = {chain.item for chain in chains if not chain.understood}
        for chain in chains:
            if len(chain.terms) < 2 or self._source.is_skipped(chain.start):
                continue
            if all(term.predicate for term in chain.terms):
                continue
            if obstacle := self._obstacle(chain, understood=chain.item not in misread):
                draft.report(obstacle[0], chain.start, obstacle[1])
                continue
            for run in self._finder.runs(chain):
                if len(run.terms) > 1:
                    self._replace(run)
                elif not run.terms[0].predicate:
                    cause = "a condition that may have side effects parts this comparison from the others"
                    draft.report(messages.POLICY_SIDE_EFFECTS, run.start, cause)
        for offset in self._finder.outside_functions():
            if not self._source.is_skipped(offset):
                draft.report(messages.POLICY_UNCLEAR, offset, "the chain is in a macro, or outside any function")
        replace_with_calls(draft, self._calls)
        for path, offsets in self._defined.items():
            policies.include_what_policies_need(draft.companions.get(path, draft), offsets)
        for target, policy in self._known.values() if draft.project.with_tests else ():
            create_test(target, policy, report_to=draft)

    def _obstacle(self, chain: Chain, *, understood: bool) -> tuple[Message, str] | None:
        draft = self._draft
        if draft.text.directives_in(*span_of(chain.root)):
            return messages.POLICY_UNCLEAR, "a preprocessor directive divides the chain"
        if not understood or not chain.function:
            return (
                messages.POLICY_UNCLEAR,
                "the chain is not in a named function, or the code around it is not understood",
            )
        if macro := self._macro_around(chain):
            return messages.POLICY_UNCLEAR, f"`{show(macro)}` may be a macro that regroups or quotes the chain"
        if problem := obstacle_above(self._source, chain.function, chain.function.body.start):
            return READING[problem.code], problem.cause
        if has_c_linkage(self._source, chain.item.start):
            return (
                messages.POLICY_UNCLEAR,
                'in `extern "C" {` the predicate cannot be overloaded',
            )
        if not self._finder.is_pure(chain.terms[0].operand, subscripts=True):
            return messages.POLICY_SIDE_EFFECTS, f"`{show(chain.operand)}` may have side effects"
        for term in chain.terms:
            if term.literal is not None and canonical(term.literal, draft.config.extra_element_types) is None:
                return messages.POLICY_UNKNOWN_TYPE, f'ONNX has no type "{term.literal}"'
        if self._standard < 17:
            return messages.POLICY_NEEDS_CXX17, f"the tree builds as C++{self._standard:02}"
        return None

    @cached_property
    def _standard(self) -> int:
        return cxx_standard(self._draft.project.tree, self._draft.path) or 17

    def _macro_around(self, chain: Chain) -> bytes | None:
        """A macro that has the chain in its arguments, or stands in it."""
        macros = self._draft.surroundings.macros
        for caller in chain.callers:
            if caller.isupper() or macros.is_macro(caller):
                return caller
        for word in _UNQUALIFYING_WORD.findall(self._source.syntax.text(chain.root)):
            if macros.is_macro(word):
                return bytes(word)
        return None

    def _replace(self, chain: Chain) -> None:
        draft = self._draft
        written = [term.literal for term in chain.terms if term.literal is not None]
        spelled = {name: canonical(name, draft.config.extra_element_types) or name for name in written}
        names = tuple(sorted(set(spelled if self._literal else spelled.values())))
        called = {term.predicate for term in chain.terms if term.predicate}
        predicate = self._fold(chain, called, names) if called else self._policy_for(chain, names)
        if predicate is None:
            return
        self._calls.append((chain, predicate))
        self._called.add(predicate)
        draft.counts["chains_replaced"] += 1
        if self._literal and (changed := [name for name in written if spelled[name] != name]):
            cause = f'tensors stop matching: the table lists "{changed[0]}", and their type is "{spelled[changed[0]]}"'
            draft.report(messages.POLICY_LITERAL_NAMES, chain.start, cause)

    def _fold(self, chain: Chain, called: set[bytes], names: tuple[str, ...]) -> bytes | None:
        predicate = min(called)
        target, policy = self._known[predicate]
        if len(called) == 1 and set(names) <= set(policy.names):
            return predicate
        if elsewhere := "this chain" if len(called) > 1 else self._other_user(chain, target, policy):
            cause = f"adding to k{policy.stem}s would also change another test, in {elsewhere}"
            self._draft.report(messages.POLICY_UNCLEAR, chain.start, cause)
            return None
        policies.extend(target, policy, names)
        return predicate

    def _other_user(self, chain: Chain, target: Draft, policy: Policy) -> str | None:
        tree, names = self._draft.project.tree, (policy.predicate, f"k{policy.stem}s".encode())
        own = (policy.predicate, f"Are{policy.stem}sValid".encode())
        for draft in (self._draft, target):
            source = draft.source
            for offset in (offset for name in names for offset in source.words.offsets(name)):
                body = source.outline.body_at(offset)
                head = body and Span(source.outline.item(body).start, body.start)
                in_chain = draft is self._draft and any(span_of(term.node).holds(offset) for term in chain.terms)
                if head and not in_chain and not any(source.words.offsets(name, head) for name in own):
                    return draft.path
        if not target.is_header:
            return None
        others = [
            path for path in tree.files if path.endswith(CPP_FILES) and path not in (self._draft.path, target.path)
        ]
        return next(
            (
                path
                for path in files_with(tree.root, others, names)
                if not matches(path, tree.config.get(settings.TEST_FOLDERS))
            ),
            None,
        )

    def _policy_for(self, chain: Chain, names: tuple[str, ...]) -> bytes:
        draft, source = self._draft, self._source
        namespace, guards = source.outline.namespace_at(chain.start), source.preprocessor.guards_at(chain.start)
        target, offset = draft, draft.text.lead_start(chain.item.start)
        if self._home and (place := policies.place_in_header(self._home.source, namespace, guards)) is not None:
            target, offset = draft.companion(*self._home), place
        base = self._stem(chain, shared=target is not draft)
        if predicate := self._reuse(chain, base, names):
            return predicate
        home = target.source.outline.namespace_at(offset)
        policy = Policy(self._free_stem(base), names, home, policies.real_guards(target.source, offset))
        self._by_names[base, names].append(policy)
        if target.text.starts_line(offset):
            offset = target.text.line_start(offset)
        policies.define(target, offset, policy, literal=self._literal)
        self._defined[target.path].append(offset)
        self._known[policy.predicate] = target, policy
        return policy.predicate

    def _reuse(self, chain: Chain, base: str, names: tuple[str, ...]) -> bytes | None:
        """The predicate of a policy that is there already: from an interrupted run, or for the same chain."""
        for policy in self._by_names[base, names]:
            if self._is_visible(policy, chain) and self._known[policy.predicate][1].names == names:
                return policy.predicate
        # Taking an upstream's version of the file leaves its table without a caller.
        for target, policy in self._found[base]:
            idle = policy.predicate not in self._called and self._is_visible(policy, chain)
            if idle and not self._other_user(chain, target, policy) and policies.refill(target, policy, names):
                refilled = policy._replace(names=names, literals=())
                self._known[policy.predicate] = target, refilled
                self._by_names[base, names].append(refilled)
                return policy.predicate
        return None

    def _is_visible(self, policy: Policy, chain: Chain) -> bool:
        namespace = self._source.outline.namespace_at(chain.start)
        guards = self._source.preprocessor.guards_at(chain.start)
        return namespace[: len(policy.namespace)] == policy.namespace and covers(policy.guards, guards)

    def _free_stem(self, base: str) -> str:
        while True:
            self._numbers[base] += 1
            stem = base if self._numbers[base] == 1 else f"{base}{self._numbers[base]}"
            if f"Is{stem}".encode() not in self._known and not self._is_taken(stem):
                return stem

    def _stem(self, chain: Chain, *, shared: bool) -> str:
        assert chain.function
        if configured := self._draft.config.get(settings.TYPE_POLICY_NAMES).get(chain.function.name.decode()):
            return configured
        words = [word for name in chain.function.qualifier for word in words_of(name)]
        words += words_of(chain.function.name, without="is")
        if shared:  # other files may have a function of this name, and their headers should not clash
            stem = stem_of(self._draft.path)
            words = words_of(stem.encode(errors="replace")) + words
        return "".join(word.capitalize() for word in words).removesuffix("Type") + "Type"

    def _is_taken(self, stem: str) -> bool:
        files = [self._source, *([self._home.source] if self._home else [])]
        names = [name.encode() for name in (f"Is{stem}", f"k{stem}s", f"Are{stem}sValid")]
        own = any(file.words.offsets(name) or name in file.macros.by_name for file in files for name in names)
        return own or any(map(self._draft.surroundings.headers_naming, names))
