"""Which kernels `sync` takes up, which table it picks, and what it refuses."""

import shutil

import pytest

from kernel_trees import FRAMEWORK, INCLUDE, OP_KERNEL, class_name, defined, ops_path, source, table_path
from support import codes, commit, edit, git, snapshot, write
from syncing import OPS, TABLE, as_json, define, definitions, entries, hoisted, invoke, local, repository, sync, text_of

CPU = "onnxruntime/core/providers/cpu/"


@pytest.fixture
def tree(tmp_path):
    return repository(tmp_path, "Abs 13; Neg 13", hoisted("Abs 13; Neg 13"))


def actions(result):
    return sorted((item["action"], item["operator"], item["table"]) for item in result["entries"])


def test_nothing_to_do_says_what_it_looked_at(tree):
    edit(tree / OPS, "Builder()", "OtherBuilder()")
    assert "Nothing to do. 1 C++ file and no kernel changed since" in invoke(tree, "sync").output
    assert "2 definitions selected; 1 table read" in invoke(tree, "sync", "--all").output


def test_range_of_named_constants(tree):
    sync(write(tree, {OPS: definitions("Abs 13; Neg 13; Sin kFirst-kLast")}))
    assert text_of(tree) == source(hoisted("Abs 13; Neg 13; Sin kFirst-kLast"))


def test_untracked_deleted_and_moved_files(tmp_path):
    others = {CPU + "sin.cc": definitions("Sin 7"), CPU + "omitted.cc": definitions("Tan 7")}
    repository(tmp_path, "Abs 13; Neg 13", hoisted("Abs 13; Neg 13; Sin 7"), others)
    (tmp_path / CPU / "sin.cc").unlink()
    git(tmp_path, "mv", CPU + "omitted.cc", CPU + "renamed.cc")
    write(define(tmp_path, "Abs 13"), {CPU + "new.cc": definitions("Neg 13; Cos 7")})
    assert actions(sync(tmp_path)) == [("added", "Cos", "register_table"), ("removed", "Sin", "register_table")]


def test_base_and_diff(tree):
    commit(define(tree, "Abs 13-20; Neg 13"))
    assert sync(tree)["entries"] == []
    before = snapshot(tree)
    patch = invoke(tree, "sync", "--base", "HEAD~1", "--diff").stdout
    result = as_json(tree, "sync", "--base", "HEAD~1", "--diff")
    assert (result["patch"], result["written"], snapshot(tree)) == (patch, False, before)
    assert result["entries"][0]["was"] == {"since": 13, "until": None, "guards": []}
    git(tree, "apply", input=patch)
    assert text_of(tree) == source(hoisted("Abs 13-20; Neg 13"))


def test_a_changed_header_macro_reaches_its_users(tmp_path):
    def header(opsets):
        return {CPU + "unary.h": f"#pragma once\n{INCLUDE}#define UNARY(op) {defined('op ' + opsets)}"}

    user = {CPU + "unary.cc": '#include "unary.h"\n' + source("UNARY(Sin)\n")}
    repository(tmp_path, "Abs 13", hoisted("Abs 13; Sin 7"), header("7") | user)
    sync(write(tmp_path, header("7-21")))
    assert text_of(tmp_path) == source(hoisted("Abs 13; Sin 7-21"))


def test_plugin_whose_macros_take_no_provider(tmp_path):
    header = """#pragma once
using BuildKernelCreateInfoFn = int (*)();
template <typename T> int BuildKernelCreateInfo();
#define ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(d, v, w, op) plugin_##op##_##d##_ver##v##_##w
#define ONNX_OPERATOR_KERNEL_CLASS_NAME(d, v, op) ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(d, v, v, op)
#define RANGE(op, v, w) class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(kOnnxDomain, v, w, op); \\
  template <> int BuildKernelCreateInfo<ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(kOnnxDomain, v, w, op)>() {}
"""

    def files(*ranges):
        return {"ops.cc": '#include "plugin.h"\n' + "".join(f"RANGE({item})\n" for item in ranges)}

    def table(kernels):
        return '#include "plugin.h"\n' + hoisted(kernels).replace("kCpuExecutionProvider, ", "")

    commit(
        write(tmp_path, {"plugin.h": header, "table.cc": table("Mul 14; Sub 14")} | files("Mul, 14, 14", "Sub, 14, 14"))
    )
    sync(write(tmp_path, files("Mul, 14, 20", "Mul, 21, 21")))
    assert text_of(tmp_path, "table.cc") == table("Mul 14-20; Mul 21")
    assert sync(tmp_path, "--all")["findings"] == []


def test_fragment_that_a_source_includes(tmp_path):
    others = {
        CPU + "list.inc": "ONE(Sin)\n",
        CPU + "user.cc": source(f'#define ONE(op) {defined("op 7")}#include "list.inc"\n'),
    }
    repository(tmp_path, "Abs 13", hoisted("Abs 13; Sin 7"), others)
    sync(write(tmp_path, {CPU + "list.inc": "ONE(Cos)\n"}))
    assert text_of(tmp_path) == source(hoisted("Abs 13; Cos 7"))
    sync(write(commit(tmp_path), {CPU + "user.cc": source("")}))
    assert text_of(tmp_path) == source(hoisted("Abs 13"))


def test_entry_that_was_written_by_hand_is_not_doubled(tmp_path):
    define(repository(tmp_path, "Abs 6; Neg 6", local("Abs 6; Neg 6")), "Abs 6-12; Neg 6-12")
    sync(write(tmp_path, {TABLE: source(local("Abs 6; Abs 6-12"))}))
    assert text_of(tmp_path) == source(local("Abs 6-12; Neg 6-12"))


def test_root_below_the_top_of_the_clone(tmp_path):
    files = {FRAMEWORK: OP_KERNEL, OPS: definitions("Abs 6"), TABLE: source(local("Abs 6"))}
    root = write(tmp_path / "third_party/ort", files)
    commit(tmp_path)
    sync(define(root, "Abs 6-12") / CPU)
    assert text_of(root) == source(local("Abs 6-12"))
    assert as_json(root, "changes", "HEAD")["totals"]["re-ranged"] == 1


def test_paths_select_by_definition_or_by_table(tree):
    write(tree, {CPU + "sin.cc": definitions("Sin 7"), CPU + "cos.cc": definitions("Cos 7")})
    assert [item["operator"] for item in sync(tree, CPU + "sin.cc")["entries"]] == ["Sin"]
    assert sync(tree, "--exclude", "cos.cc")["entries"] == []
    assert codes(sync(tree, "--exclude", TABLE)["findings"]) == ["left-out"]
    assert [item["operator"] for item in sync(tree, TABLE)["entries"]] == ["Cos"]


def test_old_omissions_on_request(tmp_path):
    table = hoisted("Abs 13").replace("};", f"    // {entries('Neg 13', indent='')}}};")
    repository(tmp_path, "Abs 13; Neg 13; Sin 7; Cos 7; Relu 6-12 BFloat16", table)
    assert sync(tmp_path)["entries"] == []
    assert [item["operator"] for item in sync(tmp_path, "--operator", "S*")["entries"]] == ["Sin"]
    result = sync(tmp_path, "--provider", "cpu")
    assert [item["operator"] for item in result["entries"]] == ["Cos"]
    assert [item["cause"][:3] for item in result["findings"] if item["code"] == "left-out"] == ["Neg", "Rel"]
    assert len(sync(tmp_path, "--operator", "Neg", "--operator", "Relu")["entries"]) == 2
    assert "//" not in text_of(tmp_path)
    assert "has the operator 'Sine'" in invoke(tmp_path, "sync", "--operator", "Sine", status=2).output


def test_old_entries_on_request_and_without_git(tmp_path):
    files = {FRAMEWORK: OP_KERNEL, OPS: definitions("Abs 6-12; Abs 13"), TABLE: source(local("Abs 6; Gone 1"))}
    write(tmp_path, files)
    cause = "not in a git repository" if shutil.which("git") else "cannot run git"
    assert cause in invoke(tmp_path, "sync", status=2).output
    assert codes(sync(tmp_path, "--all", status=1)["findings"]) == ["may-be-defined"]
    invoke(tmp_path, "sync", "--operator", "Gone")
    assert text_of(tmp_path) == source(local("Abs 6-12; Abs 13"))


def test_entry_gets_its_definitions_guard_on_request(tmp_path):
    guarded = "Abs 13; #ifdef A; Neg 13; #endif"
    repository(tmp_path, guarded, local("Abs 13; Neg 13"))
    sync(tmp_path, "--operator", "Neg")
    assert text_of(tmp_path) == source(local(guarded))


@pytest.mark.parametrize(
    "content",
    [
        source(defined("Abs 13") + "FROM_ANOTHER_REPOSITORY(Neg, 13)\n"),
        source("#define MINE(op) THEIRS(op, 13)\n" + defined("Abs 13") + "MINE(Neg)\n"),
        source(defined("Abs 13") + '#include "generated.inc"\n'),
        definitions("Abs 13; Neg 13") + "#if A\n",
        definitions("Abs 13; Neg 13").encode("utf-16"),
        f"<<<<<<< ours\n{definitions('Abs 13; Neg 13')}=======\n>>>>>>> theirs\n",
    ],
    ids=["unknown macro", "behind a known one", "missing include", "open #if", "UTF-16", "conflict"],
)
def test_a_gap_never_removes_an_entry(content, tree):
    result = sync(write(tree, {OPS: content}), status=1)
    assert result["changes"] == []
    assert "may-be-defined" in codes(result["findings"])


def test_an_unknown_macro_counts_only_where_it_is_new(tree):
    commit(write(tree, {"schemas.cc": "SCHEMA(Neg, 13, Old());\n"}))
    write(define(tree, "Abs 13"), {"schemas.cc": "SCHEMA(Neg, 13, New());\n", "new.cc": "THEIRS(Neg, 13);\n"})
    assert "new.cc:1" in sync(tree, status=1)["findings"][0]["cause"]
    (tree / "new.cc").unlink()
    assert actions(sync(tree)) == [("removed", "Neg", "register_table")]


def test_a_file_that_cannot_be_read_is_never_hidden(tree):
    write(tree, {CPU + "new.cc": definitions("Sin 7") + "/* never ends"})
    printed = invoke(tree, "sync", status=1).output
    assert "new.cc" in printed
    assert "Nothing to do" not in printed


def test_another_definition_keeps_the_entry(tmp_path):
    other = {CPU + "other.cc": definitions("#ifndef A; Neg 13; #endif")}
    repository(tmp_path, "Abs 13; #ifdef A; Neg 13; #endif", hoisted("Abs 13; Neg 13"), other)
    sync(define(tmp_path, "Abs 13"))
    assert text_of(tmp_path) == source(hoisted("Abs 13; #ifndef A; Neg 13; #endif"))


def test_kernels_that_code_or_their_own_macro_registers(tree):
    call = f"void Also() {{ Add(BuildKernelCreateInfo<{class_name('Sin 7')}>()); }}\n"
    macro = "#define SELF(tag) SPECIALIZE(tag) static bool known = Add(BuildKernelCreateInfo<tag>);\n"
    own = f"SELF({class_name('Cos 7')})\n"
    files = {CPU + "sin.cc": source(defined("Sin 7") + call), CPU + "cos.cc": source(macro + own)}
    assert sync(write(tree, files))["changes"] == []
    edit(commit(tree) / CPU / "sin.cc", defined("Sin 7"), defined("Sin 7-21"))
    result = sync(tree, status=1)
    assert (result["changes"], codes(result["findings"])) == ([], ["still-named"])


def test_rocm_follows_what_is_generated_from_cuda(tmp_path):
    def files(kernels):
        return {ops_path("cuda"): definitions(kernels, "cuda")}

    tables = {table_path(name): source(hoisted("Abs 6; Neg 13", provider=name)) for name in ("cuda", "rocm")}
    repository(tmp_path, "", "", files("Abs 6; Neg 13") | tables)
    assert sync(tmp_path, "--all")["changes"] == []
    result = sync(write(tmp_path, files("Abs 6-12; Abs 13; Sin 7")))
    assert text_of(tmp_path, table_path("rocm")) == source(hoisted("Abs 6-12; Abs 13", provider="rocm"))
    assert codes(result["findings"]) == ["left-out"]
    assert [item["operator"] for item in sync(tmp_path, "--provider", "rocm")["entries"]] == ["Sin"]


def test_rocm_loses_every_kernel_of_a_file_that_is_no_longer_generated(tmp_path):
    tables = {table_path(name): source(hoisted("Abs 6", provider=name)) for name in ("cuda", "rocm")}
    repository(tmp_path, "", "", {ops_path("cuda"): definitions("Abs 6", "cuda")} | tables)
    edits = {
        ops_path("cuda"): definitions("Abs 6; Sin 7", "cuda"),
        "cmake/onnxruntime_rocm_hipify.cmake": 'set(provider_excluded_files "ops.cc")\n',
    }
    sync(write(tmp_path, edits))
    assert text_of(tmp_path, table_path("cuda")) == source(hoisted("Abs 6; Sin 7", provider="cuda"))
    assert text_of(tmp_path, table_path("rocm")) == source(hoisted("", provider="rocm"))


def test_table_by_domain_guards_namespace_and_folder(tmp_path):
    half = "#ifdef FP16; Abs 13 half; #endif"
    tables = (
        hoisted("Abs 13 float; kMSDomain:Gelu 1")
        + f"#ifdef FP16\n{hoisted('Abs 13 half', 'Half')}#endif\n"
        + hoisted("kMSInternalNHWCDomain:Conv 11", "Nhwc")
        + f"#ifndef NO_ML\nnamespace ml {{\n{hoisted('kMLDomain:Scaler 1', 'Ml')}}}\n#endif\n"
    )
    training = "orttraining/training_ops/cpu/"
    repository(
        tmp_path, f"Abs 13 float; {half}", tables, {training + "table.cc": source(hoisted("kMSDomain:Sgd 1", "Train"))}
    )
    new = {
        CPU + "new.cc": definitions("Neg 13; #ifdef FP16; Sin 7 half; #endif; kMSInternalNHWCDomain:Pool 1"),
        CPU + "ml.cc": source(f"namespace ml {{\n{defined('kMLDomain:Imputer 1')}}}\n"),
        training + "adam.cc": definitions("kMSDomain:Adam 1"),
    }
    result = sync(write(tmp_path, new))
    assert {item["operator"]: (item["table"], item["guards"]) for item in result["entries"]} == {
        "Neg": ("register_table", []),
        "Sin": ("half_table", ["defined(FP16)"]),
        "Pool": ("nhwc_table", []),
        "Imputer": ("ml_table", ["!defined(NO_ML)"]),
        "Adam": ("train_table", []),
    }


def test_kernel_moves_with_its_guard_or_namespace(tmp_path):
    def tables(main, half, inner):
        guarded = f"#ifdef FP16\n{local(half, 'Half')}#endif\n"
        return f"{local(main)}{guarded}namespace inner {{\n{local(inner, 'Inner')}}}\n"

    def kernels(outer, inner):
        return {CPU + "outer.cc": definitions(outer), OPS: source(f"namespace inner {{\n{inner}}}\n")}

    before = kernels("A 1; B 1; #ifdef FP16; C 1; D 1; #endif", defined("E 1"))
    repository(tmp_path, "", tables("A 1; B 1", "C 1; D 1", "E 1"), before)
    result = sync(write(tmp_path, kernels("A 1; D 1; #ifdef FP16; C 1; #endif", defined("E 1") + defined("B 1"))))
    assert [item[:2] for item in actions(result)] == [("moved", "B"), ("re-guarded", "D")]
    assert text_of(tmp_path) == source(tables("A 1; D 1", "C 1", "E 1; B 1"))


def test_ambiguous_table_is_refused_with_the_candidates(tmp_path):
    repository(tmp_path, "Abs 13; Neg 13", hoisted("Abs 13", "First") + hoisted("Neg 13", "Second"))
    result = sync(define(tmp_path, "Abs 13; Neg 13; Sin 7; Neg 6-12"), status=1)
    (finding,) = result["findings"]
    assert finding["code"] == "ambiguous-table"
    assert f"First ({TABLE}:3) and Second (" in finding["cause"]
    assert actions(result) == [("added", "Neg", "second_table")]
    assert actions(sync(tmp_path, "--table", "First")) == [("added", "Sin", "first_table")]


def test_contrib_table_does_not_repeat_its_own_condition(tree):
    contrib = "onnxruntime/contrib_ops/cpu/table.cc"
    commit(write(tree, {contrib: source(hoisted("kMSDomain:Gelu 1", "Contrib"))}))
    result = sync(define(tree, "Abs 13; Neg 13; #ifndef DISABLE_CONTRIB_OPS; kMSDomain:Pad 1; Sin 7; #endif"))
    guards = {item["operator"]: item["guards"] for item in result["entries"]}
    assert guards == {"Pad": [], "Sin": ["!defined(DISABLE_CONTRIB_OPS)"]}


def test_guard_that_the_build_gives_most_kernels(tmp_path):
    many = "; ".join(f"Op{number} 1" for number in range(12))
    others = {CPU + "math/many.cc": definitions(many)}
    repository(tmp_path, "Copy 1", hoisted(f"Copy 1; #ifndef MINIMAL; {many}; #endif"), others)
    (entry,) = sync(write(tmp_path, {CPU + "llm/new.cc": definitions("Attention 23")}))["entries"]
    assert entry["guards"] == ["!defined(MINIMAL)"]


@pytest.mark.parametrize(
    ("old", "new", "kernels", "code", "words"),
    [
        ("table[]", "table[3]", "Abs 13; Neg 13; Sin 7", "not-synced", "fixed size 3"),
        ("table[]", "table[3]", "Abs 13-20; Neg 13", "not-synced", "fixed size 3"),
        ("table[]", "table[3]", "Abs 13", "not-synced", "fixed size 3"),
        ("    BuildKernelCreateInfo<void>,\n", "", "", "not-synced", "would be empty"),
        ("};", "    THEIRS(Sin),\n};", "Abs 13; Neg 13; Sin 7", "not-synced", "may register it"),
        ("};", '#include "more.inc"\n};', "Abs 13; Neg 13; Sin 7", "not-synced", "more.inc"),
        ("", "", "Abs 13; Neg 13; #define MINE 1; #if MINE; Sin 7; #endif", "not-synced", "tests MINE"),
        ("", "", "Abs 13; Neg 13;  namespace other {; Sin 7; }", "no-table-for-kernel", "onnxruntime::other"),
        ("static", "/* static", "Abs 13", "unparsable", "never ends"),
    ],
)
def test_refusals(old, new, kernels, code, words, tmp_path):
    repository(tmp_path, "Abs 13; Neg 13", hoisted("Abs 13; Neg 13").replace(old, new))
    result = sync(define(tmp_path, kernels), status=1)
    assert (result["changes"], codes(result["findings"])) == ([], [code])
    assert words in result["findings"][0]["cause"]


def test_macro_for_several_entries(tmp_path):
    both = entries("Abs 13 int; Abs 13 float").replace("\n", " ").rstrip(", ")
    table = f"#define BOTH() {both}\n" + hoisted("Neg 13").replace("};", "    BOTH(),\n};")
    repository(tmp_path, "Neg 13; Abs 13 int; Abs 13 float", table)
    for kernels in ("Neg 13; Abs 13 int", "Neg 13; Abs 13-20 int; Abs 13-20 float"):
        result = sync(define(tmp_path, kernels), status=1)
        assert (result["changes"], "other entries too" in result["findings"][0]["cause"]) == ([], True)


def test_skipped_table(tmp_path):
    repository(tmp_path, "Abs 13", "// kregmod: skip\n" + hoisted("Abs 13"))
    result = sync(define(tmp_path, "Neg 13"))
    assert (result["changes"], codes(result["findings"])) == ([], ["left-out"])
