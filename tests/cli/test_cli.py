"""Commands, selection, settings and messages."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support import (
    CPU,
    HEADER,
    codes,
    commit,
    git,
    kregmod,
    kregmod_process,
    posix_only,
    provider,
    report,
    run,
    shown,
    small_tree,
    snapshot,
    write,
)


def paths(tree, *arguments):
    return [change["path"] for change in report(tree, "diff", "--stat", *arguments)["changes"] if not change["new"]]


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize("inside", [True, False])
def test_patch_gives_the_bytes_of_apply(example, tmp_path, in_git, inside):
    if in_git:
        commit(tmp_path)
    folder, before = example if inside else tmp_path, snapshot(example)
    patch = kregmod(folder, "diff", "--with-tests", example, text=False).stdout
    assert snapshot(example) == before
    git(folder, "apply", input=patch, text=False)
    patched = snapshot(example)
    for path in patched.keys() - before.keys():
        (example / path).unlink()
    kregmod(write(example, before), "apply", "--with-tests")
    assert snapshot(example) == patched != before


@posix_only
def test_patch_with_awkward_file_names(tmp_path):
    write(tmp_path, {name: provider("Abs") for name in ("a b.cc", 'q"uote.cc', "tab\t.cc", "é.cc", "new\nline.cc")})
    git(commit(tmp_path), "apply", input=kregmod(tmp_path, "diff", text=False).stdout, text=False)
    kregmod(tmp_path, "check")


def test_exit_codes_and_summary(example):
    assert "would change" in kregmod(example, "check", status=1).stdout
    stat = kregmod(example, "diff", "--stat").stdout
    assert f"{shown(CPU)}: 2 tables moved, 6 entries inlined, 6 declarations removed" in stat
    assert f"{shown(CPU)}:16:1: note[declaration-unregistered]" in stat
    assert "@@" not in stat
    assert kregmod(example, "apply").stdout == stat.replace("would change", "changed")
    assert "No changes; 7 tables read." in kregmod(example, "check").stdout
    assert kregmod(example, "diff").stdout == ""


def test_json_diff_holds_the_patch(example):
    result = report(example, "diff")
    assert result["patch"] == kregmod(example, "diff").stdout
    assert (result["version"], result["written"], result["root"]) == (1, False, str(example))
    assert {"path": HEADER, "new": True, "counts": {}} in result["changes"]


def test_output_does_not_depend_on_jobs(example):
    write(example, {f"onnxruntime/many/p{index}.cc": provider("Abs") for index in range(160)})
    assert (
        len({(result.stdout, result.stderr) for jobs in "124" for result in [kregmod(example, "diff", "-j", jobs)]})
        == 1
    )


def test_scripts_larger_than_a_pipes_buffer(example):
    script = (
        'print(sum("BuildKernelCreateInfo<ONNX" in line for line in open(input())))\n'
        + ("# " + "text " * 100 + "\n") * 1_500
    )
    write(example, {f"onnxruntime/many/p{index}.cc": "" for index in range(60)})
    write(example, {f"tools/large{index}.py": script for index in range(3)})
    assert "4 matchers patched" in kregmod_process(example, "diff", "--stat", "-j2", timeout=120).stdout


@pytest.mark.parametrize("command", ["diff", "audit", "list"])
def test_workers_started_as_on_windows(example, command):
    write(example, {f"onnxruntime/many/p{index}.cc": provider("Abs") for index in range(60)})
    program = (
        "import multiprocessing, kregmod.cli, kregmod.workspace.workers as workers\n"
        "workers._process_context = lambda: multiprocessing.get_context('spawn')\n"
        "workers._SMALLEST_SHARE = 5\n"
        "kregmod.cli.run()"
    )
    alone = kregmod(example, command, "-j1", status=None)
    together = run(sys.executable, "-c", program, command, "-j2", cwd=example, status=alone.returncode)
    assert (together.stdout, together.stderr) == (alone.stdout, alone.stderr)


@pytest.mark.parametrize("in_git", [True, False])
def test_gitignore(tmp_path, in_git):
    names = ("a.cc", "build/b.cc", "sub/c.gen.cc", "sub/keep.gen.cc", "sub/d.cc")
    write(tmp_path, dict.fromkeys(names, provider("Abs")))
    write(tmp_path, {".gitignore": "/build/\n*.gen.cc\n", "sub/.gitignore": "!keep.gen.cc\n"})
    if in_git:
        git(tmp_path, "init", "-q")
    assert paths(tmp_path) == ["a.cc", "sub/d.cc", "sub/keep.gen.cc"]
    assert paths(tmp_path, "sub") == ["sub/d.cc", "sub/keep.gen.cc"]
    assert paths(tmp_path, "build", "sub/c.gen.cc") == ["build/b.cc", "sub/c.gen.cc"]


def test_exclude(tmp_path):
    commit(write(tmp_path, dict.fromkeys(("a.cc", "x/a.cc", "x/b.cc", "y/x/c.cc"), provider("Abs"))))
    assert paths(tmp_path, "--exclude", "x") == ["a.cc"]
    assert paths(tmp_path, "--exclude", "/x/") == ["a.cc", "y/x/c.cc"]
    assert paths(tmp_path, "--exclude", "a.*", "--exclude", "**/c.cc") == ["x/b.cc"]
    assert paths(tmp_path / "x", "--exclude", "./a.cc") == ["x/b.cc"]


def test_fork_with_other_names(tmp_path):
    renames = {"BuildKernelCreateInfoFn": "Factory", "BuildKernelCreateInfo": "Make", "ONNX_OPERATOR_": "MY_"}
    small_tree(tmp_path, provider("Abs"))
    write(tmp_path, {"tool.py": 'sum("BuildKernelCreateInfo<ONNX_OPERATOR_" in line for line in open(input()))\n'})
    for path, data in snapshot(tmp_path).items():
        for old, new in renames.items():
            data = data.replace(old.encode(), new.encode())
        write(tmp_path, {path: data})
    assert "no table of BuildKernelCreateInfoFn was found" in kregmod(tmp_path, "check").stdout
    settings = (
        'table-type = "Factory"\nentry-template = "Make"\nclass-name-macros = ["MY_*_NAME"]\ntable-name = "k{Stem}"'
    )
    write(tmp_path, {"pyproject.toml": f"[tool.kregmod]\n{settings}\n"})
    kregmod(commit(tmp_path), "apply")
    text = (tmp_path / "provider.cc").read_text()
    assert "static constexpr Factory kRun[] = {\n    Make<void>,\n    Make<class MY_KERNEL_CLASS_NAME(" in text
    assert "Make<class MY_" in (tmp_path / "tool.py").read_text()
    assert "Proved: 1 table" in kregmod(tmp_path, "verify").stdout


def test_remove_unregistered(example):
    (example / "kregmod.toml").write_bytes(b"\xef\xbb\xbfremove-unregistered = true\r\n")
    kregmod(example, "apply")
    assert "IsNaN" not in (example / CPU).read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (b"table_name = 'x'", "unknown key 'table_name'; did you mean 'table-name'?"),
        (b"exclude = 'x'", "'exclude' must be a list"),
        (b"table-name = '{nope}'", "'table-name' must be an identifier"),
        (b"validation-header = '../x.h'", "'validation-header' must be inside the tree"),
        (b"skip = ['nope']", "unknown codemod 'nope'"),
        (b"[script-inputs]\na = 1", "'script-inputs' must be a table in which each value is a list"),
        (b"exclude = [", "kregmod.toml: "),
        ("skip = []".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_bad_settings(example, settings, message):
    before = snapshot(write(example, {"kregmod.toml": settings}))
    assert message in kregmod(example, "apply", status=2).stderr
    assert snapshot(example) == before


@pytest.mark.parametrize("arguments", [("apply", "missing"), ("apply", "--only", "nope"), ("explain", "hoist")])
def test_bad_arguments(tmp_path, arguments):
    assert arguments[-1] in kregmod(tmp_path, *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("data", "code", "line"),
    [
        (provider("Abs").encode("utf-16"), "unsupported-encoding", 1),
        (provider("Abs").encode("utf-16-be"), "unsupported-encoding", 1),
        (provider("Abs").encode("utf-32"), "unsupported-encoding", 1),
        (provider("Abs").replace("\n", "\r"), "unsupported-encoding", 1),
        ("\n<<<<<<< HEAD\n=======\n>>>>>>> topic\n" + provider("Abs"), "conflict-markers", 2),
        (provider("Abs")[:-40], "unparsable", 7),
        ("#if A\n" + provider("Abs"), "unparsable", 1),
        ("/* open\n" + provider("Abs"), "unparsable", 1),
        (provider("Abs").replace("void Run() {", "static bool done = [] {"), "unparsable", 8),
        (provider("Abs").replace("void Run", "DEFINE_THINGS(float)\nvoid Run"), "unclear-head", 7),
    ],
)
def test_bad_file_is_named_and_the_others_go_on(tmp_path, data, code, line):
    before = snapshot(write(tmp_path, {"bad.cc": data, "good.cc": provider("Neg")}))
    assert f"bad.cc:{line}:" in kregmod(tmp_path, "check", status=1).stdout
    assert codes(report(tmp_path, "apply", status=1)["findings"]) == [code]
    assert (tmp_path / "bad.cc").read_bytes() == before["bad.cc"]
    assert b"constexpr" in (tmp_path / "good.cc").read_bytes()


def test_table_in_a_header(tmp_path):
    write(tmp_path, {"kernels.h": provider("Abs").replace("void Run", "inline void Run")})
    result = report(tmp_path, "apply", status=1)
    assert (codes(result["findings"]), result["changes"]) == (["header-table"], [])


def test_header_that_declares_the_class_in_an_outer_namespace(tmp_path, compiler, execute):
    text = provider("Abs").replace("namespace onnxruntime {", '#include "outer.h"\nnamespace onnxruntime::inner {')
    small_tree(tmp_path, text + "namespace onnxruntime { void Run() { inner::Run(); } }\n")
    write(
        tmp_path,
        {"outer.h": "namespace onnxruntime { class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs); }"},
    )
    before = execute(compiler, tmp_path / "provider.cc")
    assert codes(report(tmp_path, "apply")["findings"]) == ["declaration-needed"]
    assert execute(compiler, tmp_path / "provider.cc") == before


def in_terminal(cwd, *arguments, **variables):
    main, other = os.openpty()
    environment = {**os.environ, "TERM": "xterm", **variables}
    with subprocess.Popen(
        [sys.executable, "-m", "kregmod", *arguments], cwd=cwd, stdout=other, stderr=other, env=environment
    ):
        os.close(other)
        chunks = []
        try:
            while chunk := os.read(main, 65536):
                chunks.append(chunk)
        except OSError:  # the other end has closed
            pass
    os.close(main)
    return b"".join(chunks)


@posix_only
def test_colour_in_a_terminal_only(example):
    printed = in_terminal(example, "diff")
    assert b"\x1b[32m+static constexpr" in printed
    assert b"\x1b" not in in_terminal(example, "diff", NO_COLOR="1")
    piped = kregmod(example, "diff")
    assert not {"\x1b", "\r"} & set(piped.stdout + piped.stderr)


@posix_only
@pytest.mark.parametrize("command", [["audit"], ["changes", "HEAD"], ["diff", "--stat"]])
def test_a_long_command_shows_progress_and_erases_it(command, repository, tmp_path):
    slow = write(
        tmp_path / "slow", {"git": f'#!/bin/sh\n[ "$1" = ls-files ] && sleep 0.7\nexec {shutil.which("git")} "$@"'}
    )
    (slow / "git").chmod(0o755)
    shown, _, output = in_terminal(repository, *command, PATH=f"{slow}:{os.environ['PATH']}").rpartition(b" \r")
    assert re.search(rb"\rkregmod: \d+ s .*\r +\Z", shown)
    assert output.strip() and b"kregmod: 1 s" not in output


def test_help_groups_the_commands_with_whole_summaries(tmp_path):
    printed = kregmod(tmp_path, "--help").stdout
    order = ["Migrate:", "  undo ", "Keep merging:", "  resolve ", "Maintain kernels:", "  bump ", "Ask:", "  list "]
    order += ["Called by git and lintrunner", "  merge-driver ", "  lintrunner "]
    assert sorted(order, key=printed.index) == order
    assert "..." not in printed.partition("Migrate:")[2]


def test_markdown_that_teaches_the_old_style(example):
    name = "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)"
    lines = [
        f"class {name};",
        "Add a forward declaration, and then a `BuildKernelCreateInfo` entry.",
        f"BuildKernelCreateInfo<class {name}>,",
        "Never forward-declare `Node`.",
        f"  class {name}; \\",
        f"BuildKernelCreateInfo<{name}>,",
        f"-class {name};",
        f"    class {name}>,",
    ]
    write(example, {"docs/Adding.md": "\r\n".join(lines), "other/Old.md": lines[0]})
    findings = report(example, "apply", "--exclude", "other")["findings"]
    places = [(item["path"], item["line"], item["code"]) for item in findings if item["path"].endswith(".md")]
    assert places == [("docs/Adding.md", line, "stale-comment") for line in (1, 2, 6)]


@posix_only
def test_output_that_is_cut_short_is_an_error(example, tmp_path):
    command = f"ulimit -f 1; PYTHONUNBUFFERED=1 '{sys.executable}' -m kregmod list --format json > '{tmp_path}/out'"
    assert "kregmod: error" in run("sh", "-c", command, cwd=example, status=2).stderr


@posix_only
def test_closed_pipe(example):
    for command in ("diff", "list", "explain"):
        reading, writing = os.pipe()
        os.close(reading)
        result = subprocess.run(
            [sys.executable, "-m", "kregmod", command], cwd=example, stdout=writing, stderr=subprocess.PIPE
        )
        os.close(writing)
        assert (result.returncode, result.stderr) == (141, b"")


@posix_only
def test_completion():
    def complete(words):
        variables = {"_KREGMOD_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return run("kregmod", env={**os.environ, **variables}).stdout.split()

    assert complete("kregmod ver") == ["plain,verify"]
    assert complete("kregmod apply --only ho") == ["plain,hoist-tables"]
    assert complete("kregmod explain reader-b") == ["plain,reader-blind"]


def test_libcst_is_loaded_only_to_patch(example):
    def imports(command):
        return run(sys.executable, "-X", "importtime", "-m", "kregmod", command, "-j1", cwd=example).stderr

    assert "libcst" in imports("apply")
    assert "libcst" not in imports("check")


@posix_only
def test_json_is_ascii_whatever_the_file_name(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.cc")).write_text(provider("Abs"))
    printed = kregmod(tmp_path, "check", "--format", "json", status=1, text=False).stdout.decode("ascii")
    assert os.fsencode(json.loads(printed)["changes"][0]["path"]) == b"caf\xe9.cc"
    assert "caf\\udce9.cc" in kregmod(tmp_path, "check", status=1).stdout


def test_diff_says_where_to_apply_a_patch_that_reaches_outside(repository):
    assert "Run `git apply` in ../../../.., not here" in kregmod((repository / CPU).parent, "diff").stderr
    assert "git apply" not in kregmod(repository, "diff").stderr


@pytest.mark.parametrize(
    ("old", "new", "header", "expected"),
    [
        ("void Run", '#include "more.h"\nvoid Run', "ENTRY(Abs)", "declaration-needed"),
        ("entry());\n", 'entry());\n#include "more.h"\n', "Add(function_table[0]());", "unclear-use"),
        ("entry());\n", "entry());\n  FIRST;\n", "#define FIRST \\\n  Add(function_table[0]())", "unclear-use"),
    ],
)
def test_uses_in_included_files(tmp_path, old, new, header, expected):
    text = ('#include "more.h"\n' if "#define" in header else "") + provider("Abs").replace(old, new)
    write(small_tree(tmp_path, text), {"more.h": header})
    assert codes(report(tmp_path, "check", status=1)["findings"]) == [expected]


def test_name_that_any_included_header_has(tmp_path):
    write(
        small_tree(tmp_path, '#include "a.h"\n' + provider("Abs")), {"a.h": '#include "b.h"', "b.h": "int run_table;"}
    )
    assert "run_table_2[] = {" in kregmod(tmp_path, "diff").stdout


def test_paths_in_two_clones(repository):
    commit(write(repository / "nested", {"a.cc": provider("Abs")}))
    assert "one tree at a time" in kregmod(repository, "check", "nested", "onnxruntime", status=2).stderr
    assert "nested/a.cc" not in paths(repository)
    assert paths(repository, "nested") == ["a.cc"]
