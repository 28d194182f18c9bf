"""The GoogleTest file for a policy."""

from __future__ import annotations

from kregmod.onnx_types import canonical
from kregmod.rewrite.draft import Draft
from kregmod_codemods.generated import in_namespace, render, test_path
from kregmod_codemods.messages import TEST_LEFT_OUT
from kregmod_codemods.naming import words_of
from kregmod_codemods.type_policy.policies import Policy


def create_test(home: Draft, policy: Policy, report_to: Draft) -> None:
    if not home.is_header:
        cause = f"no test for {policy.predicate.decode()}: the file has no header of its own that could hold it"
        report_to.report(TEST_LEFT_OUT, 0, cause)
        return
    listed = next((name for name in policy.names if name in ("float16", "tensor(float16)")), policy.names[0])
    other = canonical(listed, home.config.extra_element_types) or listed
    if other == listed:
        other = listed.replace("tensor(", "", 1).replace(")", "", 1)
    if other in policy.names:
        other += " "
    path = test_path(home, "_".join(words_of(policy.stem.encode())) + "_test.cc")
    condition = " && ".join(f"({guard})" for guard in policy.guards) if policy.guards[1:] else "".join(policy.guards)
    text = render(
        "policy_test.cc.in",
        header=home.tree.include_spelling(home.path, path),
        stem=policy.stem,
        predicate=policy.predicate.decode(),
        table=f"k{policy.stem}s",
        listed=listed,
        other=other,
        guard=condition and f"#if {condition}\n\n",
        unguard=condition and "\n#endif\n",
        **in_namespace(b"::".join(policy.namespace).decode()),
    )
    report_to.create(path, text)
