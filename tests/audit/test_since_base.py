"""audit --base."""

import shutil

import pytest

import kregmod as api
from auditing import audited, labels
from hook import seeded_mistakes
from kernel_trees import FRAMEWORK, defined, listed, ops_path, source, table_path, write_kernels, write_provider
from support import PROJECT, commit, edit, git, inlined, kregmod, report, write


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


@pytest.mark.parametrize("name", ["runtime", "operators"])
def test_a_narrow_audit_finds_what_the_whole_one_does(tmp_path, name):
    results = list(seeded_mistakes(commit(shutil.copytree(PROJECT / "examples" / name, tmp_path / name)), 60))
    assert [(path, differing) for path, _, _, differing in results if differing] == []
    assert any(kind == "some" and expected for _, kind, expected, _ in results)


def test_only_what_a_change_bears_on_is_audited(faulty):
    def counted():
        result = report(faulty, "audit", "--base", "HEAD", status=None)
        return result["definitions"], len(result["findings"])

    write(faulty, {"README.md": "More.\n", "other.cc": "int Twice(int x) { return 2 * x; }\n"})
    assert counted() == (0, 0)
    write(faulty, {"abs.cc": source(defined("Abs 6-12"))})
    assert counted() == (2, 1)
    edit(faulty / FRAMEWORK, "#define SPECIALIZE", "#define UNUSED 1\n#define SPECIALIZE")
    assert counted() == (5, 1)


@pytest.mark.parametrize(("other", "expected"), [("Add 13", []), ("Add 14", ["warning[missed-revision]"])])
def test_the_newest_opset_may_be_that_of_a_provider_that_did_not_change(tmp_path, other, expected):
    commit(write_kernels(tmp_path, cpu=["Abs 13"], npu=[other]))
    write_kernels(tmp_path, cpu=["Abs 13", "Relu 6-12", "Relu 13"])
    assert [label for label in labels(tmp_path, base="HEAD") if label.startswith("warning")] == expected


def test_a_newer_opset_of_another_domain_bears_on_its_other_operators(tmp_path):
    kernels = ["Abs 13", "kMLDomain:TreeEnsembleClassifier 1"]
    commit(write_kernels(tmp_path, cpu=kernels))
    write_kernels(tmp_path, cpu=[*kernels, "kMLDomain:LabelEncoder 4"])
    assert any("TreeEnsembleClassifier 3" in line for line in audited(tmp_path, base="HEAD"))


def test_the_newest_opset_may_be_that_of_a_provider_without_a_table(tmp_path):
    commit(write(write_kernels(tmp_path, cpu=["Abs 13"]), {"npu/add.cc": source(defined("Add 14", "npu"))}))
    write_kernels(tmp_path, cpu=["Abs 13", "Relu 6-12", "Relu 13"])
    assert labels(tmp_path, base="HEAD") == ["warning[missed-revision]"]


def test_a_first_definition_shows_that_the_others_are_missing(tmp_path):
    commit(write_provider(write_kernels(tmp_path, cpu=["Abs 13"]), "", listed("Abs 13", "npu"), "npu"))
    write_provider(tmp_path, defined("Neg 13", "npu"), listed("Abs 13", "npu") + listed("Neg 13", "npu"), "npu")
    assert "warning[not-defined]" in labels(tmp_path, base="HEAD")


def test_code_in_any_folder_can_make_a_provider_partly_known(tmp_path):
    builder = "void Add(Row row) { Keep(KernelDefBuilder().SetName(row.name).Provider(kNpuExecutionProvider)); }\n"
    commit(write(write_kernels(tmp_path, cpu=["Add 14"], npu=["Abs 13"]), {"fork/rows.cc": builder}))
    edit(tmp_path / ops_path("npu"), defined("Abs 13", "npu"), defined("Abs 6", "npu"))
    edit(tmp_path / table_path("npu"), listed("Abs 13", "npu"), listed("Abs 6", "npu"))
    assert labels(tmp_path, base="HEAD") == []


def test_a_kernel_without_an_entry_makes_no_list_stale(tmp_path):
    write_kernels(tmp_path, cpu=["Abs 6-12", "Neg 13"])
    commit(
        write_provider(tmp_path, defined("Abs 13", "npu") + defined("Neg 13", "npu"), listed("Neg 13", "npu"), "npu")
    )
    assert labels(write(tmp_path, {"optimizer/fuse.cc": STALE}), base="HEAD") == []


def test_a_merge_is_judged_against_all_its_parents(faulty):
    git(faulty, "checkout", "-q", "-b", "upstream")
    commit(write(faulty, {"erf.cc": source(defined("Erf 13"))}))
    git(faulty, "checkout", "-q", "-")
    commit(write(faulty, {"README.md": "Ours.\n"}))
    git(faulty, "merge", "--no-commit", "upstream")
    kregmod(faulty, "audit", "--staged", "--base", "HEAD")
    write(faulty, {"sin.cc": source(defined("Sin 7"))})
    assert audited(faulty, base="HEAD") == ["warning[never-registered] Sin is defined, but in no table: Sin 7+"]


def test_a_first_commit_is_judged_against_nothing(tmp_path):
    write_provider(tmp_path, defined("Abs 13"), listed("Abs 13"))
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", "-A")
    kregmod(tmp_path, "audit", "--staged", "--base", "HEAD")
    write(tmp_path, {"sin.cc": source(defined("Sin 7"))})
    assert labels(tmp_path, base="HEAD") == ["warning[never-registered]"]


DEFINITION = "ONNX_OPERATOR_KERNEL_EX({}, kOnnxDomain, 13, kCudaExecutionProvider, KernelDefBuilder(){}, Abs);\n"
OF_TYPES = DEFINITION.format("Abs", '.TypeConstraint("T", {})')
ALIASED = "using List = std::vector<MLDataType>;\nList Ours() { return BuildKernelDefConstraints<float, double>(); }\n"
MEMBER = "struct Traits { using Wide = double; };\n"
BY_MEMBER = OF_TYPES.format("BuildKernelDefConstraints<float, Traits::Wide>()")
PLAIN = "#define REG(op) " + DEFINITION.format("op", "") + "REG(Abs);\n"
STALE = 'bool F() { return IsSupportedOptypeVersionAndDomain(node, "Abs", {6}); }\n'


@pytest.mark.parametrize(
    ("code", "header", "edits", "expected"),
    [
        (PLAIN + "#undef REG\n", "", {"REG(Abs);\n#undef REG": "#undef REG\nREG(Abs);"}, "not-defined"),
        (PLAIN.replace("REG", "Op"), "", {"Op(Abs);": ""}, "not-defined"),
        (PLAIN.replace("REG", "TEST_IT"), "", {"TEST_IT(Abs);": ""}, "not-defined"),
        (ALIASED + OF_TYPES.format("Ours()"), "", {"float, double>(); }": "float>(); }"}, "type-dropped"),
        (OF_TYPES.format("Ours()"), ALIASED, {"float, double>(); }": "float>(); }"}, "type-dropped"),
        (MEMBER + BY_MEMBER, "", {"Wide = double": "Wide = float"}, "type-dropped"),
        (BY_MEMBER, MEMBER, {"Wide = double": "Wide = float"}, "type-dropped"),
        (PLAIN + "// kregmod: short-list slow\n" + STALE, "", {"kregmod: short-list": ""}, "stale-version-list"),
    ],
)
def test_edits_that_bear_on_a_kernel(tmp_path, code, header, edits, expected):
    tree = with_abs(tmp_path, code, header)
    for file in (tree / "cuda/abs.cc", tree / "cuda/abs.h"):
        for old, new in edits.items():
            file.write_text(file.read_text().replace(old, new))
    assert any(label.endswith(f"[{expected}]") for label in labels(tree, base="HEAD"))


def with_abs(tmp_path, code, header=""):
    """The example, with Abs 6-12 for two types, and an entry for the Abs 13 that `code` defines."""
    tree = shutil.copytree(PROJECT / "examples/operators", tmp_path / "tree")
    older = OF_TYPES.format("BuildKernelDefConstraints<float, double>()").replace("13,", "6, 12,")
    code = older.replace("KERNEL_EX", "VERSIONED_KERNEL_EX") + code
    text = f'#include "core/framework/op_kernel.h"\n#include "abs.h"\nnamespace onnxruntime {{\n{code}}}\n'
    write(tree, {"cuda/abs.cc": text, "cuda/abs.h": f"#pragma once\n{header}"})
    entries = "".join(inlined("Abs", versions, "kCudaExecutionProvider") for versions in ("6, 12", "13"))
    edit(tree / "cuda/provider.cc", "\n};", f"\n{entries}}};")
    return commit(tree)


def test_a_rename_that_takes_a_file_out_of_the_build(tmp_path):
    git(tree := with_abs(tmp_path, PLAIN), "mv", "cuda/abs.cc", "cuda/abs.cc.disabled")
    assert labels(tree, base="HEAD") == ["warning[not-defined]"]


def test_a_stale_list_that_moves_is_not_new(tmp_path):
    edit((tree := with_abs(tmp_path, PLAIN + STALE)) / "cuda/abs.cc", STALE, "")
    assert labels(write(tree, {"optimizer/other.cc": STALE}), base="HEAD") == []


def test_the_hook_has_the_settings_of_the_index(faulty):
    write(faulty, {"sin.cc": source(defined("Sin 7"))})
    git(faulty, "add", "-A")
    write(faulty, {"kregmod.toml": 'audit-ignore = ["never-registered"]'})
    kregmod(faulty, "audit", "--staged", "--base", "HEAD", status=1)
    git(faulty, "add", "-A")
    write(faulty, {"kregmod.toml": "audit-ignore = ["})
    kregmod(faulty, "audit", "--staged", "--base", "HEAD")


def test_a_clean_merge_names_its_parent_in_the_environment(faulty, monkeypatch):
    commit(write(faulty, {"erf.cc": source(defined("Erf 13"))}))
    monkeypatch.setenv("GITHEAD_" + git(faulty, "rev-parse", "HEAD").strip(), "upstream")
    git(faulty, "reset", "-q", "--soft", "HEAD~")
    assert labels(faulty, base="HEAD") == []
