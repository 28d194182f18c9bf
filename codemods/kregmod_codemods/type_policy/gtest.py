"""The GoogleTest file for a policy."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.engine.draft import Draft, headers_naming
from kregmod_codemods.generated import in_namespace, render, test_path, tests_naming
from kregmod_codemods.naming import words_of
from kregmod_codemods.neighbours import create_like_neighbours
from kregmod_codemods.shared import TEST_LEFT_OUT
from kregmod_codemods.type_policy.policies import Policy, spelled


class _Lookup(NamedTuple):
    """How a test reaches the real `ToType`."""

    include: str
    function: str


_ONNX_LOOKUP = _Lookup("onnx/defs/data_type_utils.h", "ONNX_NAMESPACE::Utils::DataTypeUtils::ToType")


def create_test(home: Draft, policy: Policy, report_to: Draft) -> None:
    predicate = policy.predicate.decode()
    if not home.is_header:
        cause = f"no test for {predicate}: the file has no header of its own that could hold it"
        report_to.report(TEST_LEFT_OUT, 0, cause)
        return
    path = test_path(home, "_".join(words_of(policy.stem.encode())) + "_test.cc")
    if home.project.exists(path) or tests_naming(home, policy.predicate):
        return
    lookup = _find_lookup(report_to, path)
    if lookup is None:
        cause = f"no test for {predicate}: no header of the tree declares {home.config.type_lookup}"
        report_to.report(TEST_LEFT_OUT, 0, cause)
        return
    listed = _sample(policy)
    condition = _condition(policy)
    all_canonical = all(spelled(home, name) == name for name in policy.names)
    first, second = sorted(["gtest/gtest.h", lookup.include])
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
        lookup=lookup.function,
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


def _short(name: str) -> str:
    return name.replace("tensor(", "", 1).replace(")", "", 1)


def _sample(policy: Policy) -> str:
    for name in policy.names:
        if name in ("float16", "tensor(float16)"):
            return name
    return policy.names[0]


def _unlisted_spelling(home: Draft, policy: Policy, listed: str) -> str:
    other = spelled(home, listed)
    if other == listed:
        other = _short(listed)
    return other + " " if other in policy.names else other


def _condition(policy: Policy) -> str:
    if len(policy.guards) == 1:
        return policy.guards[0]
    return " && ".join(f"({guard})" for guard in policy.guards)


def _expectations(home: Draft, policy: Policy) -> str:
    """The names are written out again, so that a later slip in the table shows."""
    lines = []
    for name in policy.names:
        verdict = "TRUE" if spelled(home, name) in policy.names else "FALSE"
        written = _short(name) if name.startswith("tensor(") else name
        lines.append(f'  EXPECT_{verdict}({policy.predicate.decode()}(to_type("{written}")));\n')
    return "".join(lines)


def _find_lookup(draft: Draft, test: str) -> _Lookup | None:
    """The tree's own declaration, else ONNX's."""
    config = draft.config
    for header in headers_naming(draft, config.type_lookup_name):
        source = draft.project.source(header)
        if source is None:
            continue
        for offset in source.mentions(config.type_lookup_name):
            if not source.text.qualifier_before(offset):  # calls are qualified, and the declaration is not
                function = b"::".join((b"", *source.namespace_at(offset), config.type_lookup.encode()))
                return _Lookup(draft.project.include_spelling(header, test), function.decode())
    return _ONNX_LOOKUP if _ONNX_LOOKUP.function.endswith(config.type_lookup) else None
