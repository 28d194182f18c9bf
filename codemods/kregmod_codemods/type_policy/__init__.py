"""type-policy: turns a chain of `DataTypeUtils::ToType` comparisons into a checked `constexpr` table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from kregmod.engine.codemod import Codemod, Tally
from kregmod.engine.draft import Draft
from kregmod.kernels.source import Source
from kregmod.workspace.settings import Config
from kregmod_codemods import messages, settings
from kregmod_codemods.type_policy.aligning import align_chains
from kregmod_codemods.type_policy.comparing import tested_types
from kregmod_codemods.type_policy.planning import PolicyPlanner
from kregmod_codemods.type_policy.policies import TABLE_TYPE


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
    messages = messages.TYPE_POLICY
    settings = (
        settings.TYPE_NAMES,
        settings.TYPE_POLICY_NAMES,
        settings.CXX_STANDARD,
        settings.TEST_FOLDERS,
    )
    tallies = (Tally("chains_replaced", "type chain", "type chains", "replaced"),)
    order = 60

    def needles(self, config: Config) -> Iterable[bytes]:
        return (config.type_lookup_name,)

    def wants(self, data: bytes, config: Config) -> bool:
        """A comparison with a literal's type, or a policy, whose comment names the look-up function."""
        name = config.type_lookup_name
        for call in re.finditer(rb'%b\s*\(\s*"[^"]*"[\s)]*([=!]=|not_eq)?' % name, data):
            before = data[max(call.start() - 200, 0) : call.start()]
            if call[1] or re.search(rb"(?:[=!]=|not_eq|\*/)[\s(]*[\w:\s]*\Z", before):
                return True
        return name in data and TABLE_TYPE in data

    def plan(self, draft: Draft) -> None:
        PolicyPlanner(draft).plan()

    def check(self, draft: Draft, result: Source) -> str | None:
        if not draft.counts["chains_replaced"]:
            return None
        old = [header.source for header in draft.companions.values()]
        new = [Source(header.result(), draft.config) for header in draft.companions.values()]
        same = tested_types(draft.source, old) == tested_types(result, new)
        return None if same else "a function would test for other types"

    def align(self, base: Draft, sides: Sequence[Draft]) -> None:
        align_chains(base, sides)
