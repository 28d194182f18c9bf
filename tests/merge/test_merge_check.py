"""The check of a merged file, and the forms that the merge follows."""

import re

import pytest

import kregmod
import kregmod as api
from kregmod.engine.draft import Project
from kregmod.merge.checks import fault_of_merge, fault_of_names
from kregmod.merge.migrating import editions
from kregmod.merge.text_merge import TextMerger
from kregmod.merge.three_way import merge_across_migration
from kregmod.workspace.tree import open_tree
from support import CPP, SENTINEL, declaration, entry, function, inlined, provider, small_tree

CHAIN = """
bool IsSlow(const std::string* type) {
  return type == DataTypeUtils::ToType("float16") ||
         type == DataTypeUtils::ToType("double") ||
         type == DataTypeUtils::ToType("bfloat16");
}
"""
MIDDLE = '         type == DataTypeUtils::ToType("double") ||\n'
LOOP = "  for (auto& entry : function_table) Add(entry());\n"
BASE = provider("Abs", "Neg", "Relu", more=CHAIN)


def migrated(folder, text):
    changes = api.plan(small_tree(folder, text)).changes
    return {change.path: change.after for change in changes}["provider.cc"].decode()


def merge(folder, *texts):
    return merge_across_migration(TextMerger(folder), "provider.cc", list(map(str.encode, texts)))


def fault(*texts, check=fault_of_merge):
    *versions, result = editions(Project(open_tree([CPP])), "provider.cc", *map(str.encode, texts))
    return check(versions, result)


CHANGES = {
    "entry": (entry("Neg"), ""),
    "guard of an entry": (entry("Neg"), f"#ifdef A\n{entry('Neg')}#endif\n"),
    "comment": (declaration("Neg"), "// Slow.\n" + declaration("Neg")),
    "token": ("Add(entry())", "Put(entry())"),
    "guard of code": (LOOP, f"#if A\n{LOOP}#endif\n"),
    "macro": ("namespace onnxruntime {", "#define A 1\nnamespace onnxruntime {"),
    "include": ('#include "kernel.h"', '#include "more.h"\n#include "kernel.h"'),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_check_sees_a_dropped_change(tmp_path, kind):
    theirs = BASE.replace(*CHANGES[kind])
    ours = migrated(tmp_path, BASE)
    assert fault(BASE, ours, theirs, migrated(tmp_path, theirs)) is None
    assert fault(BASE, ours, theirs, ours)
    assert fault(BASE, theirs, ours, ours)


def test_check_sees_a_dropped_guard_of_a_comparison(tmp_path):
    ours = migrated(tmp_path, BASE)
    assert fault(BASE, ours, BASE.replace(MIDDLE, f"#ifdef A\n{MIDDLE}#endif\n"), ours)


def test_check_sees_names_that_mean_nothing(tmp_path):
    assert "not be declared" in fault(BASE, BASE, BASE, BASE.replace(declaration("Neg"), ""))
    base = migrated(tmp_path, BASE)
    use = "auto* first = run_table;\n"
    assert "name no table" in fault(base, BASE, base + use, BASE + use, check=fault_of_names)


def test_entry_added_among_those_that_the_other_side_guards(tmp_path):
    def guarded(text):
        return text.replace(entry("A"), "#ifdef G\n" + entry("A")).replace(entry("D"), entry("D") + "#endif\n")

    base, theirs = provider(*"ABCD"), provider(*"ABXCD")
    merged = merge(tmp_path, base, migrated(tmp_path, guarded(base)), theirs)
    assert merged.data.decode() == migrated(tmp_path, guarded(theirs))


@pytest.mark.parametrize("new", [f"#ifdef A\n{MIDDLE}#endif\n", "", f"Log() ||\n{MIDDLE}"])
def test_changed_chain_is_merged_in_the_old_style_and_migrated_again(tmp_path, new):
    theirs = BASE.replace(MIDDLE, new)
    merged = merge(tmp_path, BASE, migrated(tmp_path, BASE), theirs)
    assert not merged.conflicts
    tree = small_tree(tmp_path / "again", theirs)
    expected = next(item for item in kregmod.plan(tree).changes if item.path == "provider.cc").after.decode()
    assert sorted(merged.data.decode().splitlines()) == sorted(expected.splitlines())


def test_chain_of_a_renamed_function_is_carried(tmp_path):
    base = BASE.replace("  return type", "  Log();\n  Log();\n  return type").replace("bool IsSlow(", "bool\nIsSlow(")
    merged = merge(tmp_path, base, migrated(tmp_path, base), base.replace("IsSlow(", "IsCostly("))
    assert not merged.conflicts
    assert b"IsCostly(const std::string* type) {\n  Log();\n  Log();\n  return IsSlowType(type);" in merged.data


def test_backported_change_to_a_policy_conflicts(tmp_path):
    theirs = migrated(tmp_path, BASE.replace('"double"', '"int8"'))
    merged = merge(tmp_path, migrated(tmp_path, BASE), BASE, theirs)
    assert merged.conflicts and "needs the policy IsSlowType" in merged.notice


def test_comment_in_a_chain_is_carried(tmp_path):
    merged = merge(tmp_path, BASE, migrated(tmp_path, BASE), BASE.replace(MIDDLE, f"// Why.\n{MIDDLE}"))
    assert not merged.conflicts
    assert b"// Why.\n  return IsSlowType(type);" in merged.data


def test_merge_follows_the_form_of_the_migrated_side(tmp_path):
    def by_hand(text):
        text = re.sub(r"(?s)static_assert\(\w+\((\w+), .*?\);", r"static_assert(my::IsValid(\1));", text)
        text = text.replace("my::IsValid", "my::IsKernelRegistrationTableValid").replace("run_table", "kTable")
        text = re.sub(r'#include ".*validation.h"\n', "", text)
        text = text.replace('#include "kernel.h"\n', '#include "kernel.h"\n#include "mine.h"\n')
        return text.replace(inlined("Neg"), inlined("Neg").replace("(", "(\n        "))

    more = "\nvoid Other() {}\n"
    base = provider("Abs", "Neg", more=more)
    theirs = provider("Abs", "Neg", "Relu", more=f"{more}\n{function(SENTINEL, 'More')}")
    merged = merge(tmp_path, base, by_hand(migrated(tmp_path, base)), theirs)
    new_check = r"static_assert\(my::\w+\(more_table\)\);\n"  # `apply` adds that
    assert merged.data.decode() == re.sub(new_check, "", by_hand(migrated(tmp_path, theirs)))
    assert merged.data.count(b"static_assert(my::") == 1
