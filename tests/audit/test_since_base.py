"""audit --base."""

import pytest

import kregmod as api
from auditing import audited, labels
from kernel_trees import FRAMEWORK, defined, listed, ops_path, source, table_path, write_provider
from support import commit, edit, git, kregmod, write


@pytest.fixture
def faulty(tmp_path):
    """With old mistakes: Neg is in no table, and Tanh has a gap."""
    kernels = ["Abs 13", "Tanh 6-11", "Tanh 13"]
    definitions = "".join(map(defined, [*kernels, "Neg 13 float"]))
    return commit(write_provider(tmp_path, definitions, "".join(map(listed, kernels))))


def test_old_findings_stay_quiet_wherever_they_move(faulty):
    assert labels(faulty) == ["note[opset-gap]", "warning[never-registered]"]
    edit(faulty / table_path(), "namespace", "// A new line.\nnamespace")
    edit(faulty / ops_path(), defined("Neg 13 float"), "")
    write(faulty, {"neg.cc": source(defined("Neg 13 float"))})
    git(faulty, "mv", table_path(), "renamed.cc")
    assert "no findings since HEAD" in kregmod(faulty, "audit", "--base", "HEAD").stdout


def test_new_mistake_beside_an_old_one(faulty):
    write(faulty, {"untracked.cc": source(defined("Neg 13 double"))})
    expected = ["warning[never-registered] Neg is defined, but in no table: Neg<double> 13+"]
    assert audited(faulty, base="HEAD") == expected
    commit(faulty)
    assert audited(faulty, base="HEAD") == []
    assert audited(faulty, base="HEAD~") == expected


def test_deleted_files(faulty):
    write(faulty, {"erf.cc": source(defined("Erf 13")), "table.cc": (faulty / table_path()).read_bytes()})
    write_provider(faulty, (faulty / ops_path()).read_text().split("{\n", 1)[1][:-2], listed("Erf 13"))
    commit(faulty)
    (faulty / "erf.cc").unlink()
    assert labels(faulty, base="HEAD") == ["warning[not-defined]"]
    git(faulty, "checkout", ".")
    (faulty / "table.cc").unlink()
    assert [line.split()[1] for line in audited(faulty, base="HEAD")] == ["Abs", "Tanh"]


def test_change_to_a_header_alone(faulty):
    edit(faulty / FRAMEWORK, "SPECIALIZE(ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, d, v, op))", "SPECIALIZE(int)")
    assert labels(faulty, base="HEAD") == ["warning[not-defined]", "warning[not-defined]"]


def test_migration_is_nothing_new(repository):
    api.apply(api.plan(repository))
    assert audited(repository, base="HEAD", notes=False) == []


def test_unreadable_file_counts_again_when_it_changes(faulty):
    commit(write(faulty, {"wide.cc": source(defined("Erf 13")).encode("utf-16")}))
    assert labels(faulty, base="HEAD") == []
    write(faulty, {"wide.cc": source(defined("Cos 7")).encode("utf-16")})
    assert labels(faulty, base="HEAD") == ["refusal[unsupported-encoding]"]


def test_unknown_revision(faulty):
    assert "nope" in kregmod(faulty, "audit", "--base", "nope", status=2).stderr


def test_last_definition_of_a_provider_is_deleted(faulty):
    (faulty / ops_path()).unlink()
    assert "note[definitions-unseen]" in labels(faulty)
    assert labels(faulty, base="HEAD") == ["warning[not-defined]"] * 2


def test_outside_git(example):
    assert "--base needs git" in kregmod(example, "audit", "--base", "HEAD", status=2).stderr
