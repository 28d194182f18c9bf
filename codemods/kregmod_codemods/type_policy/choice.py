"""The policies that a file can call: those that it and its header have, and those that it is given."""

import posixpath
import re
from collections import Counter, defaultdict
from itertools import count
from string import digits

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft, is_taken
from kregmod.engine.including import add_includes, build_guards
from kregmod.kernels.chains import Chain
from kregmod.kernels.names.surroundings import hiding_std
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod.kernels.tables.placement import has_c_linkage
from kregmod.workspace.tree import matches, stem_of
from kregmod_codemods.shared import TEST_FOLDERS, words_of
from kregmod_codemods.type_policy import policies
from kregmod_codemods.type_policy.policies import (
    POLICY_UNCLEAR,
    POLICY_VARIABLES,
    TYPE_NAMES,
    TYPE_POLICY_NAMES,
    Policy,
    definitions_in,
    read_policies,
)

_CXX_ONLY = re.compile(rb"\b(?:namespace|class|template)\b|::")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh")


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
    words = _distinct_words(header)
    if not words or words[0][0].isdigit():
        words.insert(0, "types")
    plain = "_".join([*words, "internal"]).encode()
    name = plain
    numbers = count(2)
    while is_taken(draft, name):
        name = b"%b%d" % (plain, next(numbers))
    return name


def _distinct_words(header: Draft) -> list[str]:
    """Those of its name, after those of as many folders as tell it from its namesakes."""
    ending = "".join(_words(header.path, 1)[-1:])
    others = [path for path in header.project.files if path.endswith(_HEADERS) and ending in path.lower()]
    for depth in range(1, header.path.count("/") + 2):
        own = _words(header.path, depth)
        others = [path for path in others if path != header.path and _words(path, depth) == own]
        if not others:
            return own
    return words_of(header.path.encode(errors="replace"))


def _words(path: str, depth: int) -> list[str]:
    parts = posixpath.splitext(path)[0].split("/")
    return words_of("_".join(parts[-depth:]).encode(errors="replace"))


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
            if apart_from is None or not any(term.span.holds(offset) for term in apart_from.terms):
                return True
    return False
