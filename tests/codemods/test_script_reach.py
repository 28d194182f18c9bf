"""Which scripts are known, and which provider files any other script holds back."""

import sys
import tomllib

import pytest

import kregmod as api
from support import CPP, READER, codes, commit, edit, entry, git, kregmod, provider, run, snapshot, write

GPU, NPU = "src/gpu/provider.cc", "src/npu/provider.cc"
COUNT = 'print(text.count("KERNEL_CLASS_NAME"))\n'
REDUCER = "tools/ci_build/reduce_op_kernels.py"
PARITY = "tools/ci_build/cuda_plugin_parity_report.py"
CUDA = "onnxruntime/core/providers/cuda/cuda_execution_provider.cc"
PARITY_REPORT = f"""import re
PATTERNS = [re.compile(r"ONNX_OPERATOR_KERNEL_CLASS_NAME\\(\\s*\\w+,\\s*\\w+,\\s*\\d+,\\s*(\\w+)")]
text = open("{CUDA}").read()
for pattern in PATTERNS:
    print(sorted(set(pattern.findall(text[text.find("RegisterCudaKernels") :]))))
"""


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path, {GPU: provider("Abs"), NPU: provider("Neg"), "kernel.h": (CPP / "kernel.h").read_bytes()})


def held(folder):
    return sorted(finding.path for finding in api.plan(folder).findings if finding.code == "script-not-patched")


@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        ('open("src/gpu/provider.cc")', [GPU]),
        ('open(ROOT / "src" / "gpu" / "provider.cc")', [GPU]),
        ('open(os.path.join(ROOT, "..", "src", "gpu", "provider.cc"))', [GPU]),
        ('open(f"{ROOT}/src\\\\gpu\\\\provider.cc")', [GPU]),
        ('Path("src/gpu").rglob("*.cc")', [GPU]),
        ('glob.glob("src/gpu/**/*.cc")', [GPU]),
        ('os.walk("gpu")', [GPU, NPU]),
        ('open("src/gpu/provider.cc"), print("src/npu")', [GPU]),
        ('open("src/gpu/provider.cc"), search("npu")', [GPU, NPU]),
        ('open("src/gpu/provider.cc"), os.walk(".")', [GPU, NPU]),
        ('open("provider.cc")', [GPU, NPU]),
        ('open(f"src/{name}/provider.cc")', [GPU, NPU]),
        ('os.walk("src")', [GPU, NPU]),
        ('open(sys.argv[1]), label("gpu")', [GPU, NPU]),
        ('open("src/gpu/other.cc")', [GPU, NPU]),
    ],
)
def test_it_holds_what_it_names(tree, reading, expected):
    assert held(write(tree, {"tool.py": f"text = {reading}\n{COUNT}"})) == expected


def test_another_language_holds_what_it_names(tree):
    assert held(write(tree, {"count.sh": 'cd .\ngrep -c KERNEL_CLASS_NAME "$ROOT"/src/npu/*.cc\n'})) == [NPU]


@pytest.mark.parametrize(("inputs", "expected"), [(f'["{NPU}"]', [NPU]), ('["src"]', [GPU, NPU]), ("[]", [])])
def test_script_inputs_has_the_last_word(tree, inputs, expected):
    script = f'text = open("{GPU}"), os.walk("src")\n{COUNT}'
    assert held(write(tree, {"tool.py": script, "kregmod.toml": f'[script-inputs]\n"tool.py" = {inputs}'})) == expected


@pytest.mark.parametrize("name", ["tool.py", 'it\'s a "tool".py' if sys.platform != "win32" else "a tool.py"])
def test_the_lines_to_paste_lead_to_a_tested_claim(tree, name):
    write(tree, {name: f'text = open("{GPU}").read()\n{COUNT}'})
    output = kregmod(tree, "diff", "--stat", status=1).stdout
    assert output.index("reader-commands = ") < output.index("[script-inputs]") < output.index("kregmod: skip")
    settings = "\n".join(line for line in output.splitlines() if line.endswith("]"))
    assert tomllib.loads(settings)["script-inputs"] == {name: [GPU]}

    kregmod(commit(write(tree, {"kregmod.toml": settings})), "apply")
    assert "its output was '2', and is '1'" in kregmod(tree, "verify", "--run-scripts", status=1).stdout


def test_check_passes_on_a_migrated_tree(tree):
    kregmod(tree, "apply")
    write(tree, {"tool.py": f'text = open("{GPU}").read()\n{COUNT}'})
    assert "note[script-unchecked]" in kregmod(tree, "check").stdout


def test_counting_from_the_end_holds_only_files_with_a_wrapped_entry(tree):
    edit(tree / NPU, entry("Neg"), entry("Neg").replace("(", "(\n          "))
    script = 'for line in open(input()):\n    if "BuildKernelCreateInfo<ONNX" in line: print(line.split(",")[-1])\n'
    assert held(write(tree, {"tool.py": script})) == [NPU]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (READER, "entry = [line]", 'entry = [line]\n        print(line.count("KERNEL_CLASS_NAME"))'),
        (READER, "entry = [line]", 'entry = [line]\n        print("BuildKernelCreateInfo<ONNX" in line)'),
        (READER, "    for line in lines:", '    for line in lines:\n        if line.startswith("class "): continue'),
        (REDUCER, "if operator in self.wanted:", 'if "class" in lines[0]:'),
    ],
)
def test_another_way_to_look_makes_a_known_script_unknown(path, old, new, example):
    edit(example / path, old, new)
    plan = api.plan(example)
    assert {finding.path for finding in plan.findings if finding.code == "script-unpatchable"} == {path}
    assert [name.rpartition("/")[2] for name in held(example)] == [
        "cuda_contrib_kernels.cc",
        "cpu_execution_provider.cc",
    ]


def test_a_known_script_may_gain_a_macro_and_other_code(example):
    edit(
        example / READER,
        "entry = [line]",
        'entry = [line]\n        three = "ONNX_OPERATOR_THREE_TYPED_KERNEL_CLASS_NAME"',
    )
    assert held(example) == []


@pytest.mark.parametrize(("shown", "is_held"), [("operator", False), ("lines[0][22:]", True)])
def test_a_forks_own_user_of_the_reader(example, shown, is_held):
    user = "import op_registration_utils\nclass Mine(op_registration_utils.RegistrationProcessor):\n"
    user += f"    def process_registration(self, lines, domain, operator, *more): print({shown})\n"
    assert bool(held(write(example, {"tools/ci_build/mine.py": user}))) == is_held


@pytest.fixture
def with_parity_report(tree):
    text = provider("Abs", "Neg").replace("void Run(", "// Fills the registry.\nvoid RegisterCudaKernels(")
    return commit(write(tree, {CUDA: text, GPU: text, PARITY: PARITY_REPORT}))


def test_the_parity_report_keeps_its_view(with_parity_report):
    tree = with_parity_report
    original = snapshot(tree)
    kregmod(tree, "apply")
    assert run(sys.executable, PARITY, cwd=tree).stdout == "['Abs', 'Neg']\n"
    assert [(tree / path).read_text().count("RegisterCudaKernels") for path in (CUDA, GPU)] == [2, 1]
    assert f"{PARITY.rpartition('/')[2]}: the same output" in kregmod(tree, "verify", "--run-scripts").stdout
    kregmod(tree, "check")
    kregmod(tree, "undo")
    assert snapshot(tree) == original


def test_verify_sees_a_blinded_parity_report(with_parity_report):
    tree = with_parity_report
    kregmod(tree, "apply")
    edit(tree / CUDA, "The table of RegisterCudaKernels", "The table")
    assert "no longer sees" in kregmod(tree, "verify", status=1).stdout
    assert "and is '[]'" in kregmod(tree, "verify", "--run-scripts", status=1).stdout


@pytest.mark.parametrize("direction", ["forward", "backport"])
def test_merges_keep_the_parity_report_whole(with_parity_report, direction):
    tree = with_parity_report
    git(tree, "branch", "old")
    kregmod(tree, "apply")
    kregmod(tree, "git-setup")
    commit(tree)
    source, target = ("old", "main") if direction == "forward" else ("main", "old")
    git(tree, "checkout", "-q", source)
    (tree / CUDA).write_bytes((tree / CUDA).read_bytes().replace(b"Neg", b"Tanh"))
    commit(tree)
    git(tree, "checkout", "-q", target)
    git(tree, "cherry-pick", source)
    assert run(sys.executable, PARITY, cwd=tree).stdout == "['Abs', 'Tanh']\n"
    assert (tree / CUDA).read_text().count("The table of") == (direction == "forward")


@pytest.mark.parametrize(
    ("include", "is_checked"),
    [
        ("", False),
        ('#include "core/framework/op_kernel.h"\n', False),
        ('#ifdef IN_TREE\n#include "core/common/private.h"\n#endif\n', False),
        ('#include "core/common/private.h"\n', True),
        ('#include "through.h"\n', True),
    ],
)
def test_a_plugin_gets_a_check_only_if_it_uses_the_private_root(tmp_path, include, is_checked):
    plugin = "onnxruntime/test/plugin/plugin.cc"
    files = {
        "include/onnxruntime/core/framework/op_kernel.h": "",
        "onnxruntime/core/framework/op_kernel.cc": "",
        "onnxruntime/core/common/private.h": "",
        "onnxruntime/test/plugin/kernel.h": (CPP / "kernel.h").read_bytes(),
        "onnxruntime/test/plugin/through.h": '#include "core/common/private.h"\n',
        plugin: include + provider("Abs"),
    }
    plan = api.plan(write(tmp_path, files))
    assert codes(plan.findings) == ([] if is_checked else ["validator-out-of-reach"])
    api.apply(plan)
    assert ("static_assert" in (tmp_path / plugin).read_text()) == is_checked
    roots = ["-Iinclude/onnxruntime", *["-Ionnxruntime"] * is_checked]
    run("c++", "-std=c++17", "-fsyntax-only", *roots, plugin, cwd=tmp_path)
