"""Runs kregmod, git and compilers for the tests, and writes small providers."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pytest
from click.testing import CliRunner

from kregmod import plan
from kregmod.cli import main

PROJECT = Path(__file__).resolve().parents[1]
EXAMPLE = PROJECT / "examples" / "runtime"
CPP = PROJECT / "tests" / "cpp"
COMPILERS = ("g++", "clang++")
STRICT = ("-Wall", "-Wextra", "-Werror")
WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(WINDOWS, reason="needs what only POSIX systems have")

CPU = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
WEBGPU = "onnxruntime/core/providers/webgpu/webgpu_execution_provider.cc"
FALLBACK = "onnxruntime/core/framework/fallback_cpu_capability.cc"
READER = "tools/ci_build/op_registration_utils.py"
HEADER = "onnxruntime/core/framework/kernel_registration_validation.h"


def need(present, what):
    """Skips where a tool is missing, except in CI on Linux, which installs them all."""
    if not present:
        (pytest.fail if os.environ.get("CI") and not WINDOWS else pytest.skip)(f"needs {what}")


def run(*command, cwd=None, status=0, text=True, **options):
    """`status=None` accepts any exit code."""
    if WINDOWS:
        need(shutil.which(str(command[0])), command[0])
    decoding = {"encoding": "utf-8", "errors": "replace"} if text else {}
    result = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, **decoding, **options)
    assert status in (None, result.returncode), (
        f"{command} exited with {result.returncode}\n{result.stdout}\n{result.stderr}"
    )
    return result


def kregmod(cwd, *arguments, status=0, text=True, env=None, input=None):
    """Runs a command in this process, which is several times as quick as starting one."""
    words = [str(word) for word in arguments]
    with chdir(cwd), mock.patch.dict(os.environ, env or {}, clear=env is not None):
        ran = CliRunner().invoke(main, words, input, catch_exceptions=False, prog_name="kregmod")
    output, errors = (ran.stdout, ran.stderr) if text else (ran.stdout_bytes, ran.stderr_bytes)
    assert status in (None, ran.exit_code), f"{words} exited with {ran.exit_code}\n{output}\n{errors}"
    assert "Traceback" not in str(errors)
    return subprocess.CompletedProcess(words, ran.exit_code, output, errors)


def kregmod_process(cwd, *arguments, **options):
    """For what only a process of its own shows, such as signals, streams and installed codemods."""
    result = run(sys.executable, "-m", "kregmod", *arguments, cwd=cwd, **options)
    assert "Traceback" not in str(result.stderr)
    return result


def report(cwd, *arguments, status=0):
    return json.loads(kregmod(cwd, *arguments, "--format", "json", status=status).stdout)


def shown(path):
    """As text reports write a path."""
    return path.replace("/", os.sep)


def codes(findings):
    return sorted({item["code"] if isinstance(item, dict) else item.code for item in findings})


def git(cwd, *arguments, **options):
    return run("git", *arguments, cwd=cwd, **options).stdout


def commit(cwd, message="change"):
    if not (cwd / ".git").exists():
        git(cwd, "init", "-q", "-b", "main")
    git(cwd, "add", "-A")
    git(cwd, "-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", message)
    return cwd


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def edit(file, old, new):
    data = file.read_bytes()
    assert old.encode() in data
    file.write_bytes(data.replace(old.encode(), new.encode(), 1))


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not {".git", "__pycache__"} & set(path.parts))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def migration_of(files):
    """The files that `apply` writes in a tree. Many tests migrate the same one, which is planned once."""
    return _migration_of(frozenset(files.items()))


@cache
def _migration_of(files):
    with TemporaryDirectory() as name:
        tree = write(Path(name).resolve(), dict(files))
        (tree / "CMakeLists.txt").touch()  # which marks the root outside git
        return {change.path: change.after for change in plan(tree).changes}


def migrate(tree):
    return write(tree, migration_of(snapshot(tree)))


def copy_example(folder):
    return shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("build", "__pycache__"))


def name(operator, versions="1", provider="kEp"):
    macro = f"ONNX_OPERATOR_{'VERSIONED_' * (',' in versions)}KERNEL_CLASS_NAME"
    return f"{macro}({provider}, kOnnxDomain, {versions}, {operator})"


def declaration(*arguments):
    return f"class {name(*arguments)};\n"


def entry(*arguments):
    return f"      BuildKernelCreateInfo<{name(*arguments)}>,\n"


def function(entries, called="Run"):
    return (
        f"void {called}() {{\n  static const BuildKernelCreateInfoFn function_table[] = {{\n{entries}  }};\n\n"
        "  for (auto& entry : function_table) Add(entry());\n}\n"
    )


def inlined(*arguments):
    return entry(*arguments)[2:].replace("<", "<class ")


EP = "kCpuExecutionProvider"
SENTINEL = "      BuildKernelCreateInfo<void>,\n"


def provider(*operators, declarations=None, entries=None, more=""):
    """An old-style file for tests/cpp/kernel.h."""
    declarations = "".join(map(declaration, operators)) if declarations is None else declarations
    entries = SENTINEL + "".join(map(entry, operators)) if entries is None else entries
    body = f"{declarations}\n{function(entries)}{more}"
    return f'#include "kernel.h"\n\nnamespace onnxruntime {{\n\n{body}\n}}  // namespace onnxruntime\n'


def small_tree(folder, text):
    return write(folder, {"provider.cc": text, "kernel.h": (CPP / "kernel.h").read_bytes()})
