"""type-policy: turns a chain of `DataTypeUtils::ToType` comparisons into a checked `constexpr` table."""

import re
from collections.abc import Iterable, Sequence
from itertools import permutations

from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft, Project
from kregmod.engine.rows import LINE_LENGTH
from kregmod.kernels.chains import find_chains
from kregmod.kernels.source import Source
from kregmod.messages import Tally
from kregmod.workspace.settings import Config
from kregmod_codemods.generated import MARK
from kregmod_codemods.shared import CXX_STANDARD, DEFINED_TWICE, NO_LONGER_NEEDED, STILL_NEEDED, TEST_FOLDERS
from kregmod_codemods.type_policy.merging import (
    give_up_rival_policies,
    refuse_missing_policies,
    report_leftovers,
    share_new_policies,
)
from kregmod_codemods.type_policy.planning import PolicyPlanner
from kregmod_codemods.type_policy.policies import (
    POLICY_LITERAL_NAMES,
    POLICY_NEEDS_CXX17,
    POLICY_SIDE_EFFECTS,
    POLICY_UNCLEAR,
    POLICY_UNKNOWN_TYPE,
    TABLE_TYPE,
    TYPE_NAMES,
    TYPE_POLICY_NAMES,
    read_policies,
    tested_types,
)
from kregmod_codemods.type_policy.undo import (
    CALL_NEEDED,
    CHAINS_RESTORED,
    POLICIES_REMOVED,
    headers_with_policies,
    predicates_of,
    remove_policies,
    restore_chains,
)

# ToType("float16") ==
_CALL = rb"""
    %b \s* \( \s* "[^"]*" [\s)]*
    ( [=!]= | not_eq )?
"""
# `== (Utils::DataTypeUtils::`; a comment may hide the operator
_COMPARED_WITH = re.compile(
    rb"""
    (?: [=!]= | not_eq | \*/ )
    [\s(]* [\w:\s]* \Z
    """,
    re.VERBOSE,
)


class TypePolicy(Codemod):
    name = "type-policy"
    summary = "Replaces a chain of DataTypeUtils::ToType comparisons with a predicate over a constexpr table."
    before = """\
bool GetCpuPreferredNodes(const NodeArg* input) {
  return input->Type() == DataTypeUtils::ToType("float16") ||
         input->Type() == DataTypeUtils::ToType("bfloat16");
}
"""
    after = """\
static constexpr std::array<std::string_view, 2> kUnsupportedCpuFallbackTypes{
    "tensor(bfloat16)",
    "tensor(float16)",
};
...
bool GetCpuPreferredNodes(const NodeArg* input) {
  return IsUnsupportedCpuFallbackType(input->Type());
}
"""
    messages = (
        POLICY_SIDE_EFFECTS,
        POLICY_UNKNOWN_TYPE,
        POLICY_NEEDS_CXX17,
        POLICY_UNCLEAR,
        POLICY_LITERAL_NAMES,
        CALL_NEEDED,
        STILL_NEEDED,
        DEFINED_TWICE,
        NO_LONGER_NEEDED,
    )
    settings = (TYPE_NAMES, TYPE_POLICY_NAMES, CXX_STANDARD, LINE_LENGTH, TEST_FOLDERS)
    tallies = (Tally("chains_replaced", "type chain", "type chains", "replaced"),)
    undo_tallies = (CHAINS_RESTORED, POLICIES_REMOVED)
    order = 60

    def needles(self, config: Config) -> Iterable[bytes]:
        return (config.type_lookup_name,)

    def wants(self, data: bytes, config: Config) -> bool:
        """A comparison with a literal's type, or a policy, whose comment names the look-up function."""
        name = config.type_lookup_name
        for call in re.finditer(_CALL % name, data, re.VERBOSE):
            before = data[max(call.start() - 200, 0) : call.start()]
            if call[1] or _COMPARED_WITH.search(before):
                return True
        return name in data and (TABLE_TYPE in data or MARK in data)

    def plan(self, draft: Draft) -> None:
        PolicyPlanner(draft).plan()
        report_leftovers(draft)

    def undo_needles(self, project: Project) -> Iterable[bytes]:
        return predicates_of(project)

    def undo(self, draft: Draft) -> None:
        restore_chains(draft)

    def clear_up(self, draft: Draft) -> None:
        remove_policies(draft)

    def check(self, draft: Draft, result: Source) -> str | None:
        if draft.counts[CHAINS_RESTORED.key]:
            old = new = list(headers_with_policies(draft).values())
        elif draft.counts["chains_replaced"]:
            old = [header.source for header in draft.companions.values()]
            new = [Source(header.result(), draft.config) for header in draft.companions.values()]
        else:
            return None
        same = tested_types(draft, draft.source, old) == tested_types(draft, result, new)
        return None if same else "a function would test for other types"

    def align(self, base: Draft, sides: Sequence[Draft]) -> None:
        for old, new in permutations(sides):
            refuse_missing_policies(base.source, old.source, new)
            if base.is_header and not find_chains(base.source):
                share_new_policies(base, new, old)
        if read_policies(sides[0].source).keys() != read_policies(sides[1].source).keys():
            base.counts["policies_on_one_side"] += 1  # so that the merge is checked

    def give_way(self, base: Draft, sides: Sequence[Draft]) -> None:
        for generated, by_hand in permutations(sides) if base.is_header and not find_chains(base.source) else ():
            give_up_rival_policies(base, generated, by_hand)
