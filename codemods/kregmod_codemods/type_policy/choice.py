"""The policies that a file can call: those that it and its header have, and those that it is given."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from string import digits

from kregmod.cpp.conditions import covers
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft, is_taken
from kregmod.engine.including import add_includes, build_guards
from kregmod.kernels.chains import Chain
from kregmod.kernels.source import heads_and_bodies
from kregmod.workspace.patterns import matches
from kregmod_codemods.naming import words_of
from kregmod_codemods.shared import TEST_FOLDERS
from kregmod_codemods.type_policy import policies
from kregmod_codemods.type_policy.definitions import definitions_in
from kregmod_codemods.type_policy.header import internal_namespace, own_header, place_in_header
from kregmod_codemods.type_policy.messages import POLICY_UNCLEAR
from kregmod_codemods.type_policy.policies import TYPE_NAMES, TYPE_POLICY_NAMES, Policy


class PolicyChoice:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        lookups = draft.source.mentions(draft.config.type_lookup_name)
        self._header = own_header(draft, lookups[0]) if lookups else None
        self.known: dict[bytes, tuple[Draft, Policy]] = {}  # by call, with the file that holds it
        for file in filter(None, (draft, self._header)):
            for call, policy in policies.read_policies(file.source).items():
                self.known[call] = file, policy
        self._found: dict[str, list[tuple[Draft, Policy]]] = defaultdict(list)  # by stem, less its number
        self._by_names: dict[tuple[str, tuple[str, ...]], list[Policy]] = defaultdict(list)
        for file, policy in self.known.values():
            base = policy.stem.rstrip(digits)
            self._found[base].append((file, policy))
            self._by_names[base, policy.names].append(policy)
        self._called: set[bytes] = set()
        self._numbers: Counter[str] = Counter()
        self._defined: dict[Draft, list[int]] = defaultdict(list)

    def policy_for(self, chain: Chain, names: tuple[str, ...]) -> Policy | None:
        """One that stands for these names and the predicates that the chain calls; None after a refusal."""
        called = {term.predicate for term in chain.terms} - {b""}
        policy = self._fold(chain, called, names) if called else self._find_or_define(chain, names)
        if policy:
            self._called.add(policy.call)
        return policy

    def add_includes(self) -> None:
        for file, offsets in self._defined.items():
            add_includes(file, policies.INCLUDES, offsets)

    def _fold(self, chain: Chain, called: set[bytes], names: tuple[str, ...]) -> Policy | None:
        file, policy = self.known[min(called)]
        if len(called) == 1 and set(names) <= set(policy.names):
            return policy
        elsewhere = "this chain" if len(called) > 1 else self._other_user(chain, file, policy)
        if elsewhere:
            cause = f"adding to {policy.table.decode()} would also change another test, in {elsewhere}"
            self._draft.report(POLICY_UNCLEAR, chain.start, cause)
            return None
        policies.extend(file, policy, names)
        return policy

    def _other_user(self, chain: Chain, file: Draft, policy: Policy) -> str | None:
        """A file in which code other than the chain uses the policy."""
        draft = self._draft
        if _is_used(draft, policy, chain):
            return draft.path
        if file is not draft and _is_used(file, policy, None):
            return file.path
        if not file.is_header:
            return None
        for path in draft.project.sources_with((policy.predicate, policy.table)):
            if path not in (draft.path, file.path) and not matches(path, draft.config.get(TEST_FOLDERS)):
                return path
        return None

    def _find_or_define(self, chain: Chain, names: tuple[str, ...]) -> Policy | None:
        file, offset = self._place(chain)
        base = self._stem(chain, shared=file is not self._draft)
        if policy := self._reuse(chain, base, names):
            return policy
        policy = Policy(base, names, file.source.namespace_at(offset), build_guards(file.source, offset))
        for home in filter(None, (self._draft, self._header)):
            if any(home.source.mentions(policy.predicate, head) for head, _ in heads_and_bodies(home.source)):
                cause = f"{home.path} has a policy `{show(policy.predicate)}` already, and kregmod adds no second one"
                self._draft.report(POLICY_UNCLEAR, chain.start, cause)
                return None
        if file is self._header:
            policy = policy._replace(internal=internal_namespace(self._draft, file))
        policy = self._with_free_stem(policy)
        if file.text.starts_line(offset):
            offset = file.text.line_start(offset)
        policies.define(file, offset, policy, literal=file.config.get(TYPE_NAMES) == "literal")
        self._defined[file].append(offset)
        self._by_names[base, names].append(policy)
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
        for policy in self._by_names[base, names]:
            _, current = self.known[policy.call]
            if current.names == names and self._is_visible(policy, chain):
                return policy
        # Taking an upstream's version of the file leaves its table without a caller.
        for file, policy in self._found[base]:
            if policy.call in self._called or not self._is_visible(policy, chain):
                continue
            is_generated = any(item.span and item.policy == policy for item in definitions_in(file.path, file.source))
            if is_generated and not self._other_user(chain, file, policy) and policies.refill(file, policy, names):
                refilled = policy._replace(names=names, literals=())
                self.known[policy.call] = file, refilled
                self._by_names[base, names].append(refilled)
                return refilled
        return None

    def _is_visible(self, policy: Policy, chain: Chain) -> bool:
        source = self._draft.source
        in_scope = source.namespace_at(chain.start)[: len(policy.namespace)] == policy.namespace
        return in_scope and covers(policy.guards, source.guards_at(chain.start))

    def _with_free_stem(self, policy: Policy) -> Policy:
        base = policy.stem
        while True:
            self._numbers[base] += 1
            if self._numbers[base] > 1:
                policy = policy._replace(stem=f"{base}{self._numbers[base]}")
            if policy.call not in self.known and not self._is_taken(policy):
                return policy

    def _is_taken(self, policy: Policy) -> bool:
        names = (policy.predicate, policy.table, policy.table_check)
        return any(is_taken(self._draft, name) for name in names)

    def _stem(self, chain: Chain, *, shared: bool) -> str:
        assert chain.function
        if configured := self._draft.config.get(TYPE_POLICY_NAMES).get(chain.function.name.decode()):
            return configured
        words = []
        if shared:  # other files may have a function of this name, and their headers should not clash
            file_name, _ = posixpath.splitext(posixpath.basename(self._draft.path))
            words += words_of(file_name.encode(errors="replace"))
        for name in chain.function.qualifier:
            words += words_of(name)
        words += words_of(chain.function.name, without="is")
        return "".join(map(str.capitalize, words)).removesuffix("Type") + "Type"


def _is_used(file: Draft, policy: Policy, apart_from: Chain | None) -> bool:
    """Whether a function other than the policy's own names it."""
    source = file.source
    for head, body in heads_and_bodies(source):
        if source.mentions(policy.predicate, head) or source.mentions(policy.table_check, head):
            continue
        for offset in source.mentions(policy.predicate, body) + source.mentions(policy.table, body):
            if apart_from is None or not _is_in_a_term(apart_from, offset):
                return True
    return False


def _is_in_a_term(chain: Chain, offset: int) -> bool:
    return any(term.span.start <= offset < term.span.end for term in chain.terms)
