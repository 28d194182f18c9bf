"""Decides, chain by chain, between a new policy, an existing one, and a refusal."""

from __future__ import annotations

from collections import defaultdict
from itertools import count

from kregmod.config import matches
from kregmod.cpp.preprocessor import covers
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import Span, show
from kregmod.messages import Message
from kregmod.onnx_types import canonical
from kregmod.rewrite.draft import Draft
from kregmod.scan import files_with
from kregmod.tree import CPP_FILES, stem_of
from kregmod_codemods import messages
from kregmod_codemods.naming import words_of
from kregmod_codemods.type_policy import policies
from kregmod_codemods.type_policy.calls import replace_with_calls
from kregmod_codemods.type_policy.chains import Chain, ChainFinder
from kregmod_codemods.type_policy.gtest import create_test
from kregmod_codemods.type_policy.policies import Policy
from kregmod_codemods.type_policy.standard import cxx_standard


class PolicyPlanner:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._source = source = draft.source
        self._literal = draft.config.type_names == "literal"
        first = source.words.offsets(draft.config.type_lookup_name)[:1]
        self._home = policies.own_header(draft, source.preprocessor.guards_at(first[0])) if first else None
        self._known = {name: (draft, policy) for name, policy in policies.read_policies(source).items()}
        if self._home:
            header = draft.companion(*self._home)
            self._known |= {name: (header, policy) for name, policy in policies.read_policies(header.source).items()}
        self._finder = ChainFinder(source, set(self._known))
        self._calls: list[tuple[Chain, bytes]] = []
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
        for target, policy in self._known.values() if draft.session.with_tests else ():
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
        if not self._finder.is_pure(chain.terms[0].operand, subscripts=True):
            return messages.POLICY_SIDE_EFFECTS, f"`{show(chain.operand)}` may have side effects"
        for term in chain.terms:
            if term.literal is not None and canonical(term.literal, draft.config.extra_element_types) is None:
                return messages.POLICY_UNKNOWN_TYPE, f'ONNX has no type "{term.literal}"'
        if (standard := cxx_standard(draft.tree, draft.path) or 17) < 17:
            return messages.POLICY_NEEDS_CXX17, f"the tree builds as C++{standard:02}"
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
        tree, names = self._draft.tree, (policy.predicate, f"k{policy.stem}s".encode())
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
            (path for path in files_with(tree.root, others, names) if not matches(path, tree.config.test_folders)), None
        )

    def _policy_for(self, chain: Chain, names: tuple[str, ...]) -> bytes:
        draft, source = self._draft, self._source
        namespace, guards = source.outline.namespace_at(chain.start), source.preprocessor.guards_at(chain.start)
        target, offset = draft, draft.text.lead_start(chain.item.start)
        if self._home and (place := policies.place_in_header(self._home.source, namespace, guards)) is not None:
            target, offset = draft.companion(*self._home), place
        base = self._stem(chain, shared=target is not draft)
        for stem in (base + (str(number) if number > 1 else "") for number in count(1)):
            policy = Policy(
                stem, names, target.source.outline.namespace_at(offset), policies.real_guards(target.source, offset)
            )
            if known := self._known.get(policy.predicate):  # an interrupted run, or the same chain twice
                existing = known[1]
                visible = namespace[: len(existing.namespace)] == existing.namespace and covers(existing.guards, guards)
                if visible and existing.names == names:
                    return policy.predicate
                # Taking an upstream's version of the file leaves its table without a caller.
                idle = existing.literals and all(called != policy.predicate for _, called in self._calls)
                if visible and idle and not self._other_user(chain, *known) and policies.refill(*known, names):
                    self._known[policy.predicate] = known[0], existing._replace(names=names, literals=())
                    return policy.predicate
            elif not self._is_taken(stem):
                break
        if target.text.starts_line(offset):
            offset = target.text.line_start(offset)
        policies.define(target, offset, policy, literal=self._literal)
        self._defined[target.path].append(offset)
        self._known[policy.predicate] = target, policy
        return policy.predicate

    def _stem(self, chain: Chain, *, shared: bool) -> str:
        assert chain.function
        if configured := self._draft.config.type_policy_names.get(chain.function.name.decode()):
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
        return own or any(map(self._draft.headers_naming, names))
