"""Small repositories for `sync` and `changes`, which run in this process."""

import json
import re
from contextlib import chdir

from click.testing import CliRunner

from kernel_trees import FRAMEWORK, OP_KERNEL, class_name, defined, ops_path, source, table_path
from kregmod.cli import main
from support import commit, write

OPS = ops_path()
TABLE = table_path()


def invoke(folder, *arguments, status=0):
    with chdir(folder):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(folder, *arguments, status=0):
    return json.loads(invoke(folder, *arguments, "--format", "json", status=status).stdout)


def sync(folder, *arguments, status=0):
    """Runs it twice, since a second run must change nothing."""
    first = as_json(folder, "sync", *arguments, status=status)
    assert as_json(folder, "sync", *arguments, status=status)["changes"] == []
    return first


def spelled(lines, spell):
    """`lines` are separated by `; `. Each is a kernel such as `Abs 6-12 float`, a directive, a comment or empty."""
    text = ""
    for line in lines.split("; ") if lines else ():
        is_kernel = line[:1].isalpha()
        text += spell(line) if is_kernel else line + "\n"
    return text


def definitions(lines, provider="cpu"):
    return source(spelled(lines, lambda kernel: defined(kernel, provider)))


def entries(lines, provider="cpu", keyword="class ", indent="    "):
    text = spelled(lines, lambda kernel: f"{indent}BuildKernelCreateInfo<{keyword}{class_name(kernel, provider)}>,\n")
    return ("\n" + text).replace("\n//", f"\n{indent}//")[1:]


def declarations(lines, provider="cpu"):
    return spelled(lines, lambda kernel: f"class {class_name(kernel, provider)};\n")


def hoisted(lines, name="Register", provider="cpu"):
    table = f"static constexpr BuildKernelCreateInfoFn {name.lower()}_table[] = {{\n    BuildKernelCreateInfo<void>,\n"
    loop = f"void {name}() {{\n  for (auto entry : {name.lower()}_table) Add(entry());\n}}\n"
    return f"{table}{entries(lines, provider)}}};\n{loop}"


def local(lines, name="Register", provider="cpu"):
    table = "  static const BuildKernelCreateInfoFn table[] = {\n      BuildKernelCreateInfo<void>,\n"
    table += entries(lines, provider, "", "      ") + "  };\n"
    return f"{declarations(lines, provider)}\nvoid {name}() {{\n{table}  for (auto entry : table) Add(entry());\n}}\n"


def repository(folder, kernels, tables, others=None):
    """`kernels` are defined, and `tables` is the C++ of the provider's file."""
    files = {FRAMEWORK: OP_KERNEL, OPS: definitions(kernels), TABLE: source(tables), **(others or {})}
    return commit(write(folder, files))


def define(folder, kernels):
    return write(folder, {OPS: definitions(kernels)})


def text_of(folder, path=TABLE):
    """With aligned continuation lines joined."""
    return re.sub(r",\r?\n {60,}", ", ", (folder / path).read_bytes().decode("latin-1"))
