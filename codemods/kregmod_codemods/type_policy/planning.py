"""Decides, chain by chain, between a call of a policy and a refusal."""

from __future__ import annotations

from functools import cached_property

from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.kernels.chains import Chain, find_chains, stray_chains
from kregmod.kernels.onnx_types import canonical_type
from kregmod.kernels.operands import is_type_pointer
from kregmod.messages import Message
from kregmod.messages.engine import message_for
from kregmod_codemods.standard import cxx_standard
from kregmod_codemods.type_policy import messages
from kregmod_codemods.type_policy.calls import obstacle_to_calling, replace_with_calls
from kregmod_codemods.type_policy.choice import PolicyChoice
from kregmod_codemods.type_policy.gtest import create_test
from kregmod_codemods.type_policy.policies import TYPE_NAMES, spelled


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
                draft.report(messages.POLICY_UNCLEAR, offset, "the chain is in a macro, or outside any function")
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
                self._draft.report(messages.POLICY_SIDE_EFFECTS, run.start, cause)

    def _refusal(self, chain: Chain) -> tuple[Message, str] | None:
        draft = self._draft
        if obstacle := obstacle_to_calling(draft, chain):
            return message_for(obstacle.code, (messages.POLICY_UNCLEAR,)), obstacle.cause
        if not chain.is_pure:
            return messages.POLICY_SIDE_EFFECTS, f"`{show(chain.operand)}` may have side effects"
        for name in chain.literals:
            if canonical_type(name, draft.config.extra_element_types) is None:
                return messages.POLICY_UNKNOWN_TYPE, f'ONNX has no type "{name}"'
        if not is_type_pointer(draft.surroundings, chain.operand, chain.start):
            return messages.POLICY_UNCLEAR, f"`{show(chain.operand)}` is not known to be a `DataType`"
        if self._standard < 17:
            return messages.POLICY_NEEDS_CXX17, f"the tree builds as C++{self._standard:02}"
        return None

    @cached_property
    def _standard(self) -> int:
        return cxx_standard(self._draft, self._draft.path)

    def _replace(self, chain: Chain) -> None:
        draft = self._draft
        as_written = draft.config.get(TYPE_NAMES) == "literal"
        written = chain.literals
        names = set()
        for name in written:
            names.add(name if as_written else spelled(draft, name))
        policy = self._choice.policy_for(chain, tuple(sorted(names)))
        if policy is None:
            return
        self._calls.append((chain, policy.call))
        draft.counts["chains_replaced"] += 1
        if as_written:
            self._warn_of_respelling(chain, written)

    def _warn_of_respelling(self, chain: Chain, written: list[str]) -> None:
        for name in written:
            canonical = spelled(self._draft, name)
            if canonical != name:
                cause = f'tensors stop matching: the table lists "{name}", and their type is "{canonical}"'
                self._draft.report(messages.POLICY_LITERAL_NAMES, chain.start, cause)
                return
