"""build-scripts. Each script defines `sees(line)`, which is run before and after patching."""

import sys

import pytest

import kregmod
from support import READER, codes, commit, provider, run, small_tree, write

OLD = "BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,"
NEW = OLD.replace("<", "<class ")
OTHERS = ("BuildKernelCreateInfo<void>,", "BuildKernelCreateInfo<class ALIAS(Abs)>,", "class ONNX_X(a);")
P, Q = "BuildKernelCreateInfo<ONNX", "BuildKernelCreateInfo<class ONNX"
OPTIONAL = r"(?:class\s+)?"

PATCHED = {
    "startswith": (f'line.startswith("{P}")', f'line.startswith(("{P}", "{Q}"))'),
    "single quotes": (f"line.startswith('{P}')", f"line.startswith(('{P}', '{Q}'))"),
    "triple quotes": (f'line.startswith(r"""{P}""")', f'line.startswith((r"""{P}""", r"""{Q}"""))'),
    "bytes": (f'line.encode().startswith(b"{P}")', f'line.encode().startswith((b"{P}", b"{Q}"))'),
    "tuple": (f'line.startswith(("x", "{P}"))', f'line.startswith(("x", "{P}", "{Q}"))'),
    "tuple of one": (f'line.startswith(("{P}",))', f'line.startswith(("{P}", "{Q}"))'),
    "tuple over lines": (
        f'line.startswith((\n        "x",  # why\n        "{P}",\n    ))',
        f'line.startswith((\n        "{Q}",\n        "x",  # why\n        "{P}",\n    ))',
    ),
    "constant": ("line.startswith(PREFIX)", f'line.startswith((PREFIX, "{Q}"))'),
    "tuple constant": ("line.startswith(PREFIXES)", f'line.startswith((*PREFIXES, "{Q}"))'),
    "in": (f'"{P}" in line', f'("{P}" in line or "{Q}" in line)'),
    "not in": (f'"{P}" not in line.strip()', f'("{P}" not in line.strip() and "{Q}" not in line.strip())'),
    "in, with and": ("PREFIX in line and 1", f'(PREFIX in line or "{Q}" in line) and 1'),
    "regex": (
        r'[m.groups() for m in re.finditer(r"BuildKernelCreateInfo<\s*(ONNX\w+)\((.*)\)", line)]',
        rf'[m.groups() for m in re.finditer(r"BuildKernelCreateInfo<\s*{OPTIONAL}(ONNX\w+)\((.*)\)", line)]',
    ),
    "regex that is not raw": (
        f'bool(re.match("{P}", line))',
        r'bool(re.match("BuildKernelCreateInfo<(?:class\\s+)?ONNX", line))',
    ),
    "without the template": ('"<ONNX" in line', '("<ONNX" in line or "<class ONNX" in line)'),
    "regex without the template": (
        r're.findall(r"<ONNX_OPERATOR_\w+\((.*?)\)", line)',
        rf're.findall(r"<{OPTIONAL}ONNX_OPERATOR_\w+\((.*?)\)", line)',
    ),
    "regex with the template in a group": (
        r're.findall(r"(BuildKernelCreateInfo<)(ONNX\w+)", line)',
        rf're.findall(r"(BuildKernelCreateInfo<){OPTIONAL}(ONNX\w+)", line)',
    ),
    "after other text": (f'"é" != macro and "{P}" in line', f'"é" != macro and ("{P}" in line or "{Q}" in line)'),
}
CONSTANTS = f'NAME = "BuildKernelCreateInfo"\nPREFIX = "{P}"\nPREFIXES = ("x", PREFIX)\n'


def script(test):
    constants = CONSTANTS if "PREFIX" in test or "NAME" in test else ""
    return f'"""Finds {P}."""\nimport re\n{constants}\ndef sees(line, macro="ONNX"):  # {P}\n    return {test}\n'


def answers(data, *lines):
    names = {}
    exec(data, names)
    return [names["sees"](line) for line in lines]


def patched(folder, data):
    plan = kregmod.plan(write(folder, {"tool.py": data}))
    assert plan.findings == ()
    kregmod.apply(plan)
    assert kregmod.plan(folder).changes == ()
    return (folder / "tool.py").read_bytes()


@pytest.mark.parametrize("name", PATCHED)
def test_accepts_both(name, tmp_path):
    before, after = map(script, PATCHED[name])
    result = patched(tmp_path, before)
    assert result.decode() == after
    assert answers(before, NEW) != answers(before, OLD)
    assert answers(result, OLD, NEW, *OTHERS) == answers(before, OLD, OLD, *OTHERS)


def test_regex_through_a_constant(tmp_path):
    before = f'import re\nTEXT = r"{P}_(\\w+)"\nPATTERN = re.compile(TEXT)\nsees = PATTERN.findall\n'
    assert answers(patched(tmp_path, before), OLD, NEW) == [["OPERATOR_KERNEL_CLASS_NAME"]] * 2


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n# é\n{text}".encode("latin-1"),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
    ],
)
@pytest.mark.parametrize("name", ["after other text", "tuple over lines"])
def test_as_users_save_it(name, save, tmp_path):
    before, after = map(script, PATCHED[name])
    assert patched(tmp_path, save(before)) == save(after)


@pytest.mark.parametrize(
    "test",
    [
        'line.startswith("BuildKernelCreateInfo<")',
        f'line.startswith("{P}") or line.startswith("{Q}")',
        f'print("no {P} here")',
        f'line.split("{P}")  # kregmod: skip',
        '"ONNX_OPERATOR_KERNEL_CLASS_NAME" in line',
        f'argparse.ArgumentParser(description="Lists {P} entries")',
        'f"  BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME({line})>,"',
        'line == "usage: tool <ONNX model>" or line == "vector<ONNX_NAMESPACE::Node>"',
    ],
)
def test_left_alone(test, tmp_path):
    assert patched(tmp_path, script(test)).decode() == script(test)


@pytest.mark.parametrize(
    "test",
    [
        f'line.find("{P}")',
        'line.split("BuildKernelCreateInfo<")[1]',
        "line.startswith(PREFIX) and line[len(PREFIX) :]",
        f'"{P}" in next(line)',
        f're.sub("{P}", "", line)',
        r're.search(r"(?<=BuildKernelCreateInfo<)\w+", line)',
        f're.search(re.escape("{P}"), line)',
        'line.startswith("class ONNX_OPERATOR")',
        'line.startswith("%s<ONNX" % NAME)',
        're.search("BuildKernelCreateInfo.ONNX_", line)',
        're.search(r"""BuildKernelCreateInfo\n  <  # opens\n  (ONNX\\w+)""", line, re.X)',
        f'line.startswith("{P}") and line.split("<")[1]',
        f'line.startswith("{P}") and line[22:]',
        f'"{P}" in line.replace(" ", "")',
        f'[word for word in line.split() if word.startswith("{P}")]',
        'f"{line.startswith(PREFIX)}"',
        '"BuildKernelCreateInfo<void>" in line',
        f'line.startswith("{Q}")',
        'line.startswith(NAME + "<ONNX")',
        "any(line.startswith(p) for p in PREFIXES)",
        "line.startswith(",
    ],
)
def test_reported_and_its_files_not_inlined(test, tmp_path):
    plan = kregmod.plan(
        write(small_tree(tmp_path, provider("Abs")), {"tool.py": script(test + ' and "BuildKernelCreateInfo"')})
    )
    assert codes(plan.findings) == sorted(
        ["script-not-patched", "unparsable" if test.endswith("(") else "script-unpatchable"]
    )
    kregmod.apply(plan)
    assert b"<class" not in (tmp_path / "provider.cc").read_bytes()


def test_constant_that_another_script_imports(tmp_path):
    write(tmp_path, {"names.py": f'PREFIX = "{P}"\n', "tool.py": "from names import PREFIX\nline.startswith(PREFIX)\n"})
    findings = kregmod.plan(small_tree(tmp_path, provider("Abs"))).findings
    assert ("script-unpatchable", "tool.py") in [(finding.code, finding.path) for finding in findings]


def test_struct_entries_stay_where_a_script_reads_them(tmp_path):
    small_tree(tmp_path, provider("Abs").replace("class ", "struct "))
    kregmod.apply(
        kregmod.plan(write(tmp_path, {"tool.py": f'print(sum("{P}" in line for line in open("provider.cc")))'}))
    )
    assert b"constexpr" in (tmp_path / "provider.cc").read_bytes()
    assert b"<struct" not in (tmp_path / "provider.cc").read_bytes()


def test_with_libcsts_own_tool(tmp_path):
    before, after = map(script, PATCHED["startswith"])
    write(tmp_path, {"tool.py": before})
    command = "kregmod_codemods.build_scripts.command.AcceptInlinedClass"
    run(sys.executable, "-m", "libcst.tool", "codemod", "-x", command, "--no-format", "tool.py", cwd=tmp_path)
    assert (tmp_path / "tool.py").read_text() == after


def test_configured_reader_that_git_ignores(example):
    commit(write(example, {".gitignore": "tools/\n"}))
    assert READER in [change.path for change in kregmod.plan(example).changes]


def test_unrelated_code_beside_a_matcher(tmp_path):
    before, after = (
        script(test).replace("    return", '    macro = macro.replace(" ", "")\n    return') for test in PATCHED["in"]
    )
    assert patched(tmp_path, before).decode() == after


def test_python_2_script_that_only_mentions_entries(tmp_path):
    assert kregmod.plan(write(tmp_path, {"tool.py": f"# {P}\nprint 'hello'\n"})).findings == ()


def test_excluded_script_says_why_it_holds_files_back(tmp_path):
    write(small_tree(tmp_path, provider("Abs")), {"tool.py": f'\n\nline.find("{P}")\n'})
    (finding,) = kregmod.plan(tmp_path, exclude=["tool.py"]).findings
    assert "tool.py may read this file as text, and cannot be patched (line 3: " in finding.cause
    write(tmp_path, {"kregmod.toml": '[script-inputs]\n"tool.py" = []'})
    assert kregmod.plan(tmp_path, exclude=["tool.py"]).findings == ()


def test_syntax_that_only_a_newer_python_has(tmp_path):
    script = f'print(f"{{TITLES["npu"]}}")\nprint(sum("{P}" in line for line in open("provider.cc")))\n'
    kregmod.apply(kregmod.plan(write(small_tree(tmp_path, provider("Abs")), {"tool.py": script})))
    assert Q in (tmp_path / "tool.py").read_text()
    assert b"<class" in (tmp_path / "provider.cc").read_bytes()
