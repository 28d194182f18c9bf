"""The engine's own guards, tried with codemods that misbehave."""

import sys

import pytest

import kregmod
from kregmod.engine.draft import Project
from kregmod.engine.file_plan import plan_file
from kregmod.workspace.tree import open_tree
from support import CPU, FALLBACK, READER, WEBGPU, provider, run, shown, small_tree, snapshot


def drop_entry(draft, table):
    draft.replace(table.entries[1].start, table.entries[1].end + 1, b"")


def swap_entries(draft, table):
    for one, other in ((1, 2), (2, 1)):
        draft.replace(*table.entries[one][:2], draft.text.data[slice(*table.entries[other][:2])])


def guard_entry(draft, table):
    draft.insert(table.entries[1].start, b"\n#ifdef A\n")
    draft.insert(table.entries[1].end + 1, b"\n#endif\n")


def inline_in_a_function(draft, table):
    draft.insert(table.entries[1].site, b"class ")
    draft.delete(*draft.source.declarations[0][:2])


def move_declaration_inward(draft, table):
    draft.insert(draft.source.declarations[0].start, b"namespace { ")
    draft.insert(draft.source.declarations[0].end, b" }")


def forget_the_use(draft, table):
    draft.replace(table.name_start, table.name_start + 1, b"x")


def give_a_bound(draft, table):
    draft.insert(table.name_start + len(table.name) + 1, b"4")


def overlap(draft, table):
    draft.replace(table.start, table.start + 4, b"")
    draft.replace(table.start + 2, table.start + 6, b"")


def crash(draft, table):
    raise KeyError("oops")


def break_syntax(draft, table):
    draft.insert(table.start, b"{")


CHANGED = "`function_table` (line 9) would change its entries, namespaces, guards or users"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (drop_entry, CHANGED),
        (swap_entries, CHANGED),
        (guard_entry, CHANGED),
        (inline_in_a_function, CHANGED),
        (move_declaration_inward, CHANGED),
        (forget_the_use, CHANGED),
        (give_a_bound, CHANGED),
        (overlap, "two edits overlap at line 9"),
        (crash, "kregmod or a codemod failed with KeyError('oops')"),
        (break_syntax, "the output cannot be read back: this { is never closed"),
    ],
)
def test_check_catches(fault, cause, tmp_path):
    class Faulty(kregmod.Codemod):
        name = "faulty"

        def plan(self, draft):
            fault(draft, draft.tables()[0])

    text = provider("Abs", "Neg")
    tree = open_tree([small_tree(tmp_path, text)])
    plan = plan_file(Project(tree), "provider.cc", text.encode(), [Faulty()])
    assert plan.changes == ()
    assert [(finding.code, finding.cause) for finding in plan.findings] == [("check-failed", cause)]


# Runs the real program with a fault in one method.
FAULTY = """
import sys
from kregmod.cli import run
from kregmod_codemods.build_scripts import BuildScripts
from kregmod_codemods.type_policy import TypePolicy
owner, method = sys.argv.pop(1).split(".")
setattr(globals()[owner], method, lambda *_: 1 / 0)
run()
"""


@pytest.mark.parametrize(
    ("method", "untouched"), [("TypePolicy.plan", [FALLBACK]), ("BuildScripts.patch", [READER, CPU])]
)
def test_internal_error_stops_only_its_file_and_what_depends_on_it(example, method, untouched):
    before = snapshot(example)
    quiet = run(sys.executable, "-c", FAULTY, method, "check", "-j1", cwd=example, status=2)
    assert "Traceback" not in quiet.stdout + quiet.stderr
    result = run(sys.executable, "-c", FAULTY, method, "apply", "-j1", "--verbose", cwd=example, status=2)
    assert f"{shown(untouched[0])}:1:1: error[check-failed]" in result.stdout
    assert "Traceback" in result.stderr
    after = snapshot(example)
    assert [after[path] for path in untouched] == [before[path] for path in untouched]
    assert after[WEBGPU] != before[WEBGPU]
