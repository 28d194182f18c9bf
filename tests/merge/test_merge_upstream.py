"""A migrated fork adopts upstream's own form of the same change."""

import re

import pytest
from merging import add_kernel, branch, markers

import kregmod as api
from support import CPU, FALLBACK, codes, commit, edit, git, kregmod, migrate, report

OWN_HEADER = FALLBACK.replace(".cc", ".h")
COMMANDS = [
    "merge upstream",
    "rebase upstream",
    "cherry-pick upstream",
    "checkout upstream, merge main",
    "checkout upstream, cherry-pick main",
]


def take(tree, command, status=0):
    kregmod(tree, "git-setup")
    *first, last = command.split(", ")
    for words in first:
        git(tree, *words.split())
    git(tree, *last.split(), status=status)


def hoist_by_hand(tree):
    def hoisted(match):
        table = re.sub(r"(?m)^  ", "", match[2]).replace("<ONNX", "<\n        class ONNX")
        table = re.sub(r"(//.*<)\n *", r"\1", table)
        return (table + match[1] + match[3]).replace("function_table", "rows")

    text = (tree / CPU).read_text()
    pattern = r"(?ms)^(Status RegisterOnnxOperatorKernels[^\n]*\n)(.*?  \};\n\n)(.*?^\}\n)"
    changed = re.sub(pattern, hoisted, text, count=1)
    assert changed != text
    (tree / CPU).write_text(changed)


def switch_by_hand(tree):
    text = (tree / FALLBACK).read_text()
    chain = re.search(r'input\.Type\(\) ==.*ToType\("\w+"\)', text, re.DOTALL)[0]
    edit(tree / FALLBACK, chain, "IsSlowElement(input)")


@pytest.mark.parametrize("command", COMMANDS)
def test_name_and_layout_are_upstreams(repository, command):
    branch(repository, "upstream", hoist_by_hand)
    add_kernel(repository)
    migrate(repository)
    take(commit(repository), command)
    text = (repository / CPU).read_text()
    assert "static constexpr BuildKernelCreateInfoFn rows[]" in text
    assert re.search(r"<\n {8}class ONNX.*13, Abs", text)
    assert "Tanh" in text
    kregmod(repository, "check")


def test_conflict_covers_only_the_entry(repository):
    branch(repository, "upstream", lambda tree: (edit(tree / CPU, "13, Floor)>", "15, Floor)>"), hoist_by_hand(tree)))
    for _ in range(2):
        edit(repository / CPU, "13, Floor)", "14, Floor)")
    migrate(repository)
    take(commit(repository), "merge upstream", status=1)
    assert len(markers(repository)) == 3
    assert re.search(r"(?s)<<<<<<<.*>>>>>>>", (repository / CPU).read_text())[0].count("\n") <= 6


@pytest.mark.parametrize("command", COMMANDS)
def test_upstreams_replacement_of_a_chain_is_taken(repository, command):
    branch(repository, "upstream", switch_by_hand)
    migrate(repository)
    take(commit(repository), command)
    assert (repository / FALLBACK).read_text() == git(repository, "show", f"upstream:{FALLBACK}")
    assert "no-longer-needed" in codes(report(repository, "check")["findings"])


@pytest.mark.parametrize("command", COMMANDS)
def test_type_of_the_fork_stops_the_merge(repository, command):
    branch(repository, "upstream", switch_by_hand)
    edit(
        repository / FALLBACK,
        'ToType("bfloat16")',
        'ToType("bfloat16") || input.Type() == DataTypeUtils::ToType("int16")',
    )
    migrate(repository)
    take(commit(repository), command, status=1)
    assert re.search(r"(?s)<<<<<<<.*int16.*>>>>>>>", (repository / FALLBACK).read_text())


def test_policy_is_never_there_twice(repository):
    before = (repository / FALLBACK).read_text()
    migrate(repository)
    header = (repository / OWN_HEADER).read_text()
    (repository / FALLBACK).write_text(before)
    edit(repository / OWN_HEADER, "name == type", "type == name")
    edit(repository / OWN_HEADER, "tensor(float16)", "tensor(float32)")
    assert "policy-unclear" in codes(report(repository, "apply", status=1)["findings"])
    (repository / OWN_HEADER).write_text(header + header.replace("#pragma once", ""))
    assert "defined-twice" in codes(report(repository, "check", status=1)["findings"])


@pytest.mark.parametrize("command", COMMANDS[:3])
@pytest.mark.parametrize("dropper", ["fork", "upstream"])
def test_only_a_type_that_the_fork_dropped_stops_a_policy_of_the_same_name(repository, command, dropper):
    def write_policy(tree):
        api.apply(api.plan(tree / FALLBACK))
        edit(tree / OWN_HEADER, "name == type", "type == name")
        if dropper == "upstream":
            edit(tree / OWN_HEADER, '"tensor(float8e5m2)",', "")

    branch(repository, "upstream", write_policy)
    if dropper == "fork":
        edit(repository / FALLBACK, '"float8e5m2"', '"bfloat16"')
    migrate(repository)
    take(commit(repository), command, status=int(dropper == "fork"))
    assert ("remove tensor(float8e5m2) there" in (repository / OWN_HEADER).read_text()) == (dropper == "fork")
