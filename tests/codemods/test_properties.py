"""Properties of the migration on generated files. The seed is fixed; see conftest.py."""

import re

from hypothesis import given, settings

import kregmod
from kregmod.kernels.index import Index
from kregmod.workspace.tree import open_tree
from strategies import providers
from support import codes, git, small_tree


def kernels(folder):
    (provider,) = Index(open_tree([folder])).providers
    return [(item.kernel, item.homes, item.entry.guards) for item in provider.registrations]


@settings(max_examples=150)
@given(providers())
def test_migration(tmp_path_factory, generated):
    folder = small_tree(tmp_path_factory.mktemp("tree"), generated.data)
    before = kernels(folder)
    plan = kregmod.plan(folder)
    assert {finding.severity for finding in plan.findings} <= {"note"}, codes(plan.findings)
    git(folder, "apply", input=plan.patch(), text=False)
    assert all((folder / change.path).read_bytes() == change.after for change in plan.changes)
    result = (folder / "provider.cc").read_bytes()
    assert b"function_table" not in result
    assert kernels(folder) == before
    assert sorted(re.findall(rb"remark\d+x", result)) == sorted(word.encode() for word in generated.comments)
    assert result.count(b"\r\n") == (result.count(b"\n") if b"\r" in generated.data else 0)
    assert kregmod.plan(folder).changes == ()


@settings(max_examples=20)
@given(providers())
def test_compiled_sample(tmp_path_factory, execute, generated):
    folder = small_tree(tmp_path_factory.mktemp("tree"), generated.data)
    configurations = ((), ("-DA", "-DB"))
    before = [execute("c++", folder / "provider.cc", *flags) for flags in configurations]
    kregmod.apply(kregmod.plan(folder))
    assert [execute("c++", folder / "provider.cc", *flags) for flags in configurations] == before
