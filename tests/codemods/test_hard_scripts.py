"""Runs each script before and after `apply`. It prints the same, or it is reported and its files stay as they are."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import kregmod
from support import (
    codes,
    commit,
    declaration,
    git,
    need,
    provider,
    run,
    small_tree,
    snapshot,
    write,
)

PREFIX = "BuildKernelCreateInfo<ONNX"
PRELUDE = """import os, re, sys
text = open("provider.cc").read()
lines = [line.strip() for line in text.splitlines()]
"""
HELPER = 'def operator(line): return line.split(",")[3]\ndef macro(line): return line.split("<")[1]\n'
PROVIDER = provider("Abs", "Neg", declarations=declaration("Abs") + "// Negation\n" + declaration("Neg"))
COUNTER = f'print(sum(1 for line in open("provider.cc") if "{PREFIX}" in line))\n'
HELD = ["script-not-patched", "script-unpatchable"]


def hard_scripts(verdict):
    found = []
    for section in (Path(__file__).parent / "hard_scripts.txt").read_text().split("\n== ")[1:]:
        title, _, body = section.partition("\n")
        if title.startswith(verdict):
            constant = f'P = "{PREFIX}"\n' if re.search(r"\bP\b(?!<)", body) else ""
            found.append(pytest.param(PRELUDE + constant + body + "\n", id=title.removeprefix(verdict + " ")))
    return found


def tree_with(folder, files):
    return write(small_tree(folder, PROVIDER), {"helper.py": HELPER, **files})


def behaviour(folder, name="tool.py"):
    result = run(sys.executable, "-BS", name, cwd=folder, status=None)
    return result.returncode, result.stdout


def migrate(folder):
    plan = kregmod.plan(folder)
    kregmod.apply(plan)
    return codes(plan.findings)


def is_migrated(folder):
    return "<class ONNX" in (folder / "provider.cc").read_text()


@pytest.mark.parametrize("script", hard_scripts("safe"))
def test_harmless_script_prints_the_same(script, tmp_path):
    before = behaviour(tree_with(tmp_path, {"tool.py": script}))
    assert before[0] == 0
    assert kregmod.plan(tmp_path).findings == ()
    migrate(tmp_path)
    assert is_migrated(tmp_path)
    assert behaviour(tmp_path) == before
    again = kregmod.plan(tmp_path)
    assert (again.changes, again.findings) == ((), ())


@pytest.mark.parametrize("script", hard_scripts("held"))
def test_other_script_holds_its_files_back(script, tmp_path):
    if '["grep"' in script:
        need(shutil.which("grep"), "grep")
    before = behaviour(tree_with(tmp_path, {"tool.py": script}))
    assert before[0] == 0
    files = snapshot(tmp_path)
    assert migrate(tmp_path) == HELD
    assert (tmp_path / "provider.cc").read_text() == PROVIDER
    assert snapshot(tmp_path) == files or behaviour(tmp_path) == before


@pytest.mark.parametrize(
    "script",
    [
        'import glob\nfor name in glob.glob("*.cc"):\n    print(len(open(name).readlines()))\n',
        'import sys\nprint("Copyright" in open(sys.argv[1]).readline())\n',
        'import subprocess\nsubprocess.run(["clang-format", "-i", "provider.cc"])\n',
        'import sys\ns = open(sys.argv[1]).read()\nprint(s.replace("ONNX_OPERATOR_KERNEL_EX", "MY_EX"))\n',
        'function_table = [1]\nprint("see provider.cc for BuildKernelCreateInfo")\n',
    ],
)
def test_generic_tool_holds_nothing_back(script, tmp_path):
    assert migrate(tree_with(tmp_path, {"tool.py": script})) == []
    assert is_migrated(tmp_path)


@pytest.mark.parametrize(
    ("importer", "is_held"),
    [
        ("#x\n" * 40500 + "import " + "os, " * 500 + "counter\n", True),
        ("#x\n" * 40600 + "#" + "y" * 54 + " counter\n" + "#x\n" * 900, False),
    ],
    ids=["a long import", "a comment"],
)
def test_importer_is_read_whole_however_large(importer, is_held, tmp_path):
    assert migrate(tree_with(tmp_path, {"counter.py": COUNTER, "large.py": importer})) == (HELD if is_held else [])


@pytest.mark.parametrize(("name", "options"), [("tool", ""), ("tool.sh", ""), ("tool", "-S " + "A=b " * 70)])
def test_python_without_its_suffix(name, options, tmp_path):
    before = behaviour(tree_with(tmp_path, {name: f"#!/usr/bin/env {options}python3\n{COUNTER}"}), name)
    assert migrate(tmp_path) == []
    assert is_migrated(tmp_path)
    assert behaviour(tmp_path, name) == before == (0, "2\n")


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("count.sh", f"cd .\ngrep -c '{PREFIX}' provider.cc\n"),
        ("count", "#!/usr/bin/awk -f\n/^class ONNX_OPERATOR/ { n++ }\n"),
        ("list.ts", "const a = 1;\nconst kernel = /KERNEL_CLASS_NAME\\((.*)\\)/g;\n"),
        ("CMakeLists.txt", f'project(a)\nfile(STRINGS provider.cc found REGEX "{PREFIX}")\n'),
        ("count.ps1", f"cd .\r\nSelect-String '{PREFIX}' provider.cc\r\n".encode("utf-16")),
    ],
)
def test_other_language_is_reported(name, script, tmp_path):
    findings = kregmod.plan(tree_with(tmp_path, {name: script})).findings
    assert codes(findings) == HELD
    assert (name, 2) in [(finding.path, finding.line) for finding in findings]


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("grep -c KERNEL_CLASS_NAME provider.cc  # kregmod: skip", ""),
        ("grep -c KERNEL_CLASS_NAME provider.cc ", 'reader-commands = ["sh count.sh"]'),
        ("grep -c KERNEL_CLASS_NAME provider.cc ", 'scraped-files = ["provider.cc"]'),
        ("grep -c KERNEL_CLASS_NAME other.cc ", '[script-inputs]\n"count.sh" = []'),
        ("# KERNEL_CLASS_NAME", ""),
        ('echo "add a BuildKernelCreateInfo entry"', ""),
    ],
)
def test_other_language_that_is_accounted_for(line, settings, tmp_path):
    tree_with(tmp_path, {"count.sh": f"cd .\n{line}\n", "kregmod.toml": settings})
    assert not set(migrate(tmp_path)) & set(HELD)
    assert is_migrated(tmp_path)


def test_sparse_checkout(tmp_path):
    commit(tree_with(tmp_path, {"tools/tool.py": COUNTER}))
    git(tmp_path, "sparse-checkout", "set", "nothing")
    before = snapshot(tmp_path)
    assert "tools/tool.py" not in before
    plan = kregmod.plan(tmp_path)
    assert plan.changes == ()
    (finding,) = plan.findings
    assert "tools/tool.py" in finding.cause
    assert "not on disk" in finding.cause


def test_sparse_checkout_without_a_script_that_is_patched(tmp_path):
    migrate(tree_with(tmp_path, {"tools/tool.py": COUNTER}))
    commit(write(tmp_path, {"provider.cc": PROVIDER}))
    git(tmp_path, "sparse-checkout", "set", "nothing")
    assert migrate(tmp_path) == []
    assert is_migrated(tmp_path)


def test_hundreds_of_matchers(tmp_path):
    tests = f'    if line.strip().startswith("{PREFIX}"): print("entry")\n' * 200
    before = behaviour(tree_with(tmp_path, {"tool.py": 'for line in open("provider.cc"):\n' + tests}))
    assert migrate(tmp_path) == []
    assert behaviour(tmp_path) == before
