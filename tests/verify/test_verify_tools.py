"""The programs that verify runs: compilers, a build's commands and the reader commands."""

import json
import sys

import pytest

from kregmod.verify.compiler import split_command
from support import commit, declaration, kregmod, migrate, provider, report, small_tree, write


def migrated(folder, files):
    return migrate(commit(write(small_tree(folder, provider("Abs", "Neg")), files)))


def database(folder, command, *files):
    rows = [{"directory": str(folder), "file": file, "command": f"{command} -c {file} -o x.o"} for file in files]
    write(folder, {"commands.json": json.dumps(rows)})
    return "--compile-commands", "commands.json"


COMMANDS = [
    "env CCACHE_DIR=none ccache g++ -fsanitize=undefined",
    "clang++ -fsanitize=address",
    "clang++ -flto -fwhole-program-vtables -fvisibility=hidden",
    "clang++ -Xclang -include-pch -Xclang ../pch.hxx.pch -Xclang -include -Xclang ../pch.hxx",
    "g++ -Winvalid-pch -include ../pch.hxx",
    "clang++ --target=x86_64-pc-windows-msvc -I../library",
    "clang++ --driver-mode=cl /I../library /FI../pch.hxx /Yu../pch.hxx /Fpnone.pch",
]


def with_library(tree, command):
    library = {
        "library/cstddef": "#pragma once\nnamespace std { using size_t = decltype(sizeof 0); }\n",
        "library/cstdio": "#pragma once\nnamespace std { int puts(const char*); }\n",
    }
    write(tree.parent, {"pch.hxx": f'#include "{tree.as_posix()}/kernel.h"\n', **library})
    return database(tree, command.replace("/FI..", f"/FI{tree.parent}"), "provider.cc")


@pytest.mark.parametrize("command", COMMANDS)
def test_build_flags(tmp_path, command):
    tree = migrated(tmp_path / "tree", {})
    option = with_library(tree, command)
    assert report(tree, "verify", *option)["files"][0]["methods"] == ["skeleton", "build"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_build_shows_a_class_that_only_a_header_outside_the_tree_has(tmp_path, command):
    text = provider("Abs", "Neg").replace("namespace onnxruntime {", "#include <sdk.h>\nnamespace onnxruntime {")
    tree = migrate(commit(small_tree(tmp_path / "tree", text)))
    option = with_library(tree, f"{command} -I../sdk")
    write(tmp_path, {"sdk/sdk.h": declaration("Abs")})
    assert report(tree, "verify")["status"] == "proved"
    (reason,) = report(tree, "verify", *option, status=2)["files"][0]["reasons"]
    assert "only one of the object files names BuildKernelCreateInfo" in reason


def test_build_that_compiles_nothing(tmp_path):
    tree = migrated(tmp_path, {})
    assert "wrote no object file" in kregmod(tree, "verify", *database(tree, "true", "provider.cc"), status=2).stdout


def test_changed_file_without_a_table_is_compiled(tmp_path):
    tree = migrated(tmp_path, {"other.cc": "int x;\n"})
    write(tree, {"other.cc": "int x = 1;\n"})
    assert report(tree, "verify", *database(tree, "g++", "other.cc"))["compiled"] == ["other.cc"]
    write(tree, {"other.cc": "int x = y;\n"})
    output = kregmod(tree, "verify", *database(tree, "g++", "other.cc"), status=1).stdout
    assert "other.cc: differs: with the build's flags: it no longer compiles" in output


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r'"C:\Program Files\cl.exe" /IC:\a\b x.cc', [r"C:\Program Files\cl.exe", r"/IC:\a\b", "x.cc"]),
        (r'cl -DNAME=\"a\" /I"C:\a b\\" ""', ["cl", '-DNAME="a"', "/IC:\\a b\\", ""]),
        (r"""a\\\"b "c""d e" it's""", [r"a\"b", 'c"d e', "it's"]),
    ],
)
def test_windows_commands(command, words):
    assert split_command(command, windows=True) == words


@pytest.mark.parametrize(
    ("script", "code", "expected"),
    [
        ("print(text.count('BuildKernelCreateInfo<class') + text.count('<ONNX'), os.getcwd())", 0, "the same output"),
        ("print(text.count('<ONNX'))", 1, "line 1 of its output was '2', and is '0'"),
        ("raise SystemExit('<ONNX' not in text)", 1, "it exits with 1, and did with 0"),
        ("raise SystemExit('no such tool')", 2, "it fails on both sides"),
    ],
)
def test_reader_commands(tmp_path, script, code, expected):
    tree = migrated(tmp_path, {})
    command = json.dumps(f'"{sys.executable}" "{tmp_path / "count"}"')
    program = f"import os\ntext = open('provider.cc').read()\n{script}\n"
    write(tree, {"count": program, "kregmod.toml": f"reader-commands = [{command}]\n"})
    lines = kregmod(tree, "verify", "--run-changed-scripts", status=code).stdout.splitlines()
    assert expected in lines[-2]
    assert lines[-1].startswith(("Proved", "Different", "Could not compare")[code])


def test_without_a_compiler_it_names_the_extra(tmp_path):
    result = kregmod(migrated(tmp_path, {}), "verify", "--compiler", "false", status=2)
    assert "kregmod[zig]" in result.stderr
