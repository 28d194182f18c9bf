"""`kregmod changes`, between revisions and on merges."""

import pytest

from kernel_trees import FRAMEWORK, OP_KERNEL, class_name, source, table_path
from support import codes, commit, edit, git, kregmod, write
from syncing import TABLE, as_json, entries, hoisted, invoke, local, repository

CPU = "onnxruntime/core/providers/cpu/"


def listing(folder, lines, style=hoisted):
    return write(folder, {TABLE: source(style(lines))})


def summary(result):
    return [(item["kind"], item["operator"], item["since"], item["until"]) for item in result["changes"]]


def test_each_kind_whatever_the_style(tmp_path):
    repository(tmp_path, "", local("Abs 6 int; Abs 6 half; Neg 13; Sin 7; #ifdef A; Tan 7; #endif"))
    listing(tmp_path, "#if defined A; Tan 7; Sin 7; #endif; Abs 6-12 int; Abs 6-12 half; Abs 13 int")
    result = as_json(tmp_path, "changes", "HEAD")
    assert summary(result) == [
        ("added", "Abs", 13, None),
        ("removed", "Neg", 13, None),
        ("re-ranged", "Abs", 6, 12),
        ("re-ranged", "Abs", 6, 12),
        ("re-guarded", "Sin", 7, None),
    ]
    assert (result["changes"][-1]["guards"], result["changes"][-1]["was"]["guards"]) == (["defined(A)"], [])
    commit(tmp_path)
    assert as_json(tmp_path, "changes", "HEAD~1", "HEAD")["changes"] == result["changes"]
    assert "re-ranged   cpu  Abs  6+ -> 6-12  half, int\n" in invoke(tmp_path, "changes", "HEAD~1").output
    markdown = invoke(tmp_path, "changes", "HEAD~1", "--format", "markdown").output
    assert "| re-guarded | cpu | Sin | 7+ |  | always &rarr; if defined(A) |" in markdown


def test_a_migration_changes_nothing(example):
    kregmod(commit(example), "apply")
    assert "Nothing changed" in invoke(example, "changes", "HEAD").output
    assert "the same 15 kernels" in invoke(commit(example), "changes", "HEAD~1", "HEAD").output


def test_a_move_to_another_file_or_to_a_call_changes_nothing(tmp_path):
    repository(tmp_path, "", hoisted("Abs 13; Neg 13; Sin 7"))
    call = f"void Also() {{ Add(BuildKernelCreateInfo<{class_name('Sin 7')}>()); }}\n"
    write(listing(tmp_path, "Abs 13"), {CPU + "more.cc": source(hoisted("Neg 13")), CPU + "call.cc": source(call)})
    assert as_json(tmp_path, "changes", "HEAD")["changes"] == []


def test_duplicates_and_entries_that_are_switched_off(tmp_path):
    repository(tmp_path, "", hoisted("Abs 13; Neg 13; Sin 7"))
    listing(tmp_path, "Abs 13; Abs 13; #if 0; Neg 13; #endif; #ifdef A; Sin 7; #else; Sin 7; #endif")
    changes = as_json(tmp_path, "changes", "HEAD")["changes"]
    assert [(item["kind"], item["duplicate"]) for item in changes] == [("added", True), ("removed", False)]


def test_a_header_changes_an_unchanged_table(tmp_path):
    header = CPU + "info.h"
    table = '#include "info.h"\n' + hoisted("Abs 13").replace(entries("Abs 13"), "    INFO(Abs),\n")
    repository(tmp_path, "", table, {header: f"#pragma once\n#define INFO(op) {entries('op 13').rstrip()[:-1]}\n"})
    edit(tmp_path / header, "13", "14")
    assert summary(as_json(tmp_path, "changes", "HEAD")) == [("added", "Abs", 14, None), ("removed", "Abs", 13, None)]


def test_a_kernel_that_registers_itself(tmp_path):
    repository(tmp_path, "", hoisted("Abs 13"))
    macro = "#define SELF(tag) SPECIALIZE(tag) static bool known = Add(BuildKernelCreateInfo<tag>);\n"
    write(tmp_path, {CPU + "cos.cc": source(f"{macro}SELF({class_name('Cos 7')})\n")})
    assert summary(as_json(tmp_path, "changes", "HEAD")) == [("added", "Cos", 7, None)]


def test_bare_repository(tmp_path):
    commit(listing(repository(tmp_path / "work", "", hoisted("Abs 13")), "Abs 13; Neg 13"))
    git(tmp_path, "clone", "-q", "--bare", "work", "bare")
    assert summary(as_json(tmp_path / "bare", "changes", "HEAD~1", "HEAD")) == [("added", "Neg", 13, None)]
    assert "name two revisions" in invoke(tmp_path / "bare", "changes", "HEAD", status=2).output
    assert "no commit 'nothing'" in invoke(tmp_path / "bare", "changes", "nothing", "HEAD", status=2).output


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("};", "    THEIRS(Sin),\n};"),
        ("};", '#include "more.inc"\n};'),
        ("void Register", "/* void"),
        ("};", "#if A\n};"),
    ],
)
def test_what_is_not_understood_fails(old, new, tmp_path):
    other = {table_path("js"): source(hoisted("Abs 13", provider="js"))}
    edit(repository(tmp_path, "", hoisted("Abs 13"), other) / TABLE, old, new)
    result = as_json(tmp_path, "changes", "HEAD", status=1)
    assert (result["complete"], codes(result["findings"]), result["changes"]) == (False, ["not-compared"], [])
    assert "Nothing changed" not in invoke(tmp_path, "changes", "HEAD", status=1).output
    unchanged = as_json(commit(tmp_path), "changes", "HEAD")
    assert [item["severity"] for item in unchanged["findings"]] == ["note"]


def test_a_tree_without_tables_is_no_success(tmp_path):
    assert "nothing to compare" in invoke(repository(tmp_path, "", ""), "changes", "HEAD", status=2).output


def merged(folder, **providers):
    """Each provider has its entries in the base, in ours, in theirs and in the merge."""

    def side(number, style):
        return write(
            folder, {table_path(name): source(style(sides[number], provider=name)) for name, sides in providers.items()}
        )

    commit(write(side(0, local), {FRAMEWORK: OP_KERNEL}))
    git(folder, "checkout", "-q", "-b", "theirs")
    commit(side(2, local))
    git(folder, "checkout", "-q", "main")
    commit(side(1, hoisted))
    git(folder, "merge", "-q", "--no-commit", "-s", "ours", "theirs")
    return commit(side(3, hoisted))


LAST = 2**31 - 1
ENDING_AT_THE_LARGEST_INT = f"A 1-{LAST}", f"A 1-4; A 5-{LAST}", f"A 1-8; A 9-{LAST}"
GOOD_MERGES = {
    "plain": ("A 1; B 1", "A 1; B 1; C 1", "A 1; D 1", "A 1; C 1; D 1"),
    "divides_anew": ("A 1", "A 1-4; A 5", "A 1-8; A 9", "A 1-4; A 5-8; A 9"),
    "largest_int": (*ENDING_AT_THE_LARGEST_INT, f"A 1-4; A 5-8; A 9-{LAST}"),
}
# These also have what the merge lost, and what it brought back.
BAD_MERGES = {
    "takes_ours": ("A 1; B 1", "A 1; B 1; C 1", "A 1; D 1", "A 1; B 1; C 1", ["D 1"], ["B 1"]),
    "drops_a_shared_one": ("A 1; B 1", "A 1; B 1", "A 1; B 1", "A 1", ["B 1"], []),
    "drops_a_guard": ("A 1", "A 1", "#ifdef X; A 1; #endif", "A 1", [], ["A 1"]),
    "keeps_a_guard": ("#ifdef X; A 1; #endif", "A 1", "#ifdef X; A 1; #endif", "#ifdef X; A 1; #endif", ["A 1"], []),
    "stays_open": ("A 1", "A 1", "A 1-8; A 9", "A 1", ["A 1", "A 9"], ["A 1"]),
    "largest_int": (*ENDING_AT_THE_LARGEST_INT, f"A 1-4; A 5-7; A 9-{LAST}", ["A 1", "A 5"], []),
}


def test_good_merges(tmp_path):
    merged(tmp_path, **GOOD_MERGES)
    for revisions in (["HEAD"], ["HEAD~1", "HEAD"]):
        merge = as_json(tmp_path, "changes", *revisions)["merge"]
        assert merge["lost"] == merge["brought_back"] == []


def test_bad_merges(tmp_path):
    merged(tmp_path, **BAD_MERGES)
    for revisions in (["HEAD"], ["HEAD~1", "HEAD"]):
        merge = as_json(tmp_path, "changes", *revisions, status=1)["merge"]
        for name, (*_, lost, back) in BAD_MERGES.items():
            for kind, expected in (("lost", lost), ("brought_back", back)):
                found = [item for item in merge[kind] if item["path"] == table_path(name)]
                assert [f"{item['operator']} {item['since']}" for item in found] == expected, (name, kind)


def test_merge_for_people_and_in_a_shallow_clone(tmp_path):
    work = merged(tmp_path / "work", cpu=("A 1; B 1", "A 1; B 1", "A 1; D 1", "A 1; B 1"))
    theirs = git(work, "rev-parse", "theirs")[:10]
    printed = invoke(work, "changes", "HEAD", status=1).output
    assert f"D  1+  [registered in {theirs}]" in printed
    assert "lost 1 kernel and brought back 1 kernel" in printed
    assert f"| removed in {theirs} |" in invoke(work, "changes", "HEAD", "--format", "markdown", status=1).output
    git(tmp_path, "clone", "-q", "--depth", "1", work.as_uri(), "shallow")
    assert "too shallow" in invoke(tmp_path / "shallow", "changes", "HEAD", status=2).output
