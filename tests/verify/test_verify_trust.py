"""verify runs nothing that the change brings, and leaves out nothing that the change asks it to."""

import json
import sys

import pytest

from support import (
    CPU,
    FALLBACK,
    READER,
    commit,
    edit,
    kregmod,
    kregmod_process,
    migrate,
    posix_only,
    provider,
    small_tree,
    write,
)


def command(script):
    line = json.dumps(f'"{sys.executable}" {script}')
    return f"reader-commands = [{line}]\n"


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def marking(marker):
    return f"open({str(marker)!r}, 'w').close()\n"


@pytest.fixture
def branch(example):
    """The example, migrated since its last commit, in which a command and the reader import a helper."""
    edit(example / READER, "import re\n", "import re\nimport helper\n")
    files = {"tools/ci_build/helper.py": "", "tools/list.py": "import names\n", "tools/names.py": ""}
    migrate(commit(write(example, {**files, "kregmod.toml": command("tools/list.py")})))
    return example


def test_the_bases_scripts_and_kregmods_patch_run(branch):
    output = kregmod(branch, "verify", "--run-scripts").stdout
    assert "sees the same" in output
    assert "tools/list.py: the same output" in output


@pytest.mark.parametrize(
    "path", [READER, "tools/ci_build/helper.py", "tools/ci_build/re.py", "tools/list.py", "tools/names.py", "other.py"]
)
def test_a_changed_script_is_not_run(branch, path, marker, marking):
    with open(branch / path, "a") as script:
        script.write(marking)
    assert f"the change edits {path}" in kregmod(branch, "verify", "--run-scripts", status=2).stdout
    assert not marker.exists()
    if not path.endswith(("/re.py", "other.py")):
        kregmod(branch, "verify", "--run-changed-scripts")
        assert marker.exists()


@pytest.mark.parametrize("settings", [command("new.py"), 'registration-reader = "new.py"'])
@pytest.mark.parametrize("file", ["kregmod.toml", "pyproject.toml"])
def test_changed_settings_start_nothing(repository, settings, file, marker, marking):
    migrate(repository)
    write(repository, {file: f"[tool.kregmod]\n{settings}", "new.py": marking})
    assert "--run-changed-scripts" in kregmod(repository, "verify", status=2).stdout
    assert not marker.exists()


def test_a_script_that_is_started_in_an_unseen_way_is_the_bases(example, marker, marking):
    files = {"list.py": "exec(open('la' + 'te.txt').read())\n", "late.txt": "", "kregmod.toml": command("list.py")}
    migrate(commit(write(example, files)))
    kregmod(write(example, {"late.txt": marking}), "verify", "--run-scripts")
    assert not marker.exists()


@posix_only
def test_a_link_does_not_lead_to_the_changes_script(example, marker, marking):
    write(example, {"target.py": "", "kregmod.toml": command("link.py")})
    (example / "link.py").symlink_to("target.py")
    migrate(commit(example))
    write(example, {"target.py": marking})
    assert "the change edits target.py" in kregmod(example, "verify", "--run-scripts", status=2).stdout
    assert not marker.exists()


def test_the_change_cannot_switch_the_reader_off(repository):
    reader = (repository / READER).read_bytes()
    migrate(repository)
    write(repository, {READER: reader, "kregmod.toml": 'registration-reader = ""'})
    assert "sees 0" in kregmod(repository, "verify", "--run-scripts", status=1).stdout
    assert "no longer sees" in kregmod(repository, "verify", status=1).stdout


@pytest.mark.parametrize(("settings", "status"), [('exclude = ["cpu"]', 1), ('table-type = "Other"', 1)])
def test_the_change_cannot_hide_a_provider(repository, settings, status):
    edit(repository / CPU, "13, Abs)>", "13, Floor)>")
    output = kregmod(write(repository, {"kregmod.toml": settings}), "verify", status=status).stdout
    assert "cpu_execution_provider.cc" in output


def test_what_the_base_excludes_stays_out(example):
    commit(write(example, {"kregmod.toml": 'exclude = ["cpu"]'}))
    edit(example / CPU, "13, Abs)>", "13, Floor)>")
    assert "Nothing to prove" in kregmod(example, "verify").stdout


def test_entry_template_from_a_generated_header(tmp_path):
    sentinel = "namespace gpu {\ntemplate <>\nKernelCreateInfo BuildKernelCreateInfo<void>() { return {}; }\n"
    text = provider("Abs", more="}\n").replace("namespace onnxruntime {\n", "namespace onnxruntime {\n" + sentinel)
    kregmod(commit(small_tree(tmp_path, '#include "generated/gpu_fwd.h"\n' + text)), "apply")
    assert "Proved: 1 table" in kregmod(tmp_path, "verify").stdout


def test_nothing_runs_unless_asked(example, marker, marking):
    edit(example / READER, "import re\n", f"import re\n{marking}")
    migrate(commit(example))
    assert "No script was run" in kregmod(example, "verify").stdout
    kregmod(commit(write(example, {"list.py": marking, "kregmod.toml": command("list.py")})), "undo")
    assert "pass --run-scripts" in kregmod(example, "verify", status=2).stdout
    assert not marker.exists()


def test_a_script_that_is_not_plain_needs_a_run(repository):
    migrate(repository)
    write(repository, {"count.py": f"print(open({CPU!r}).read().count('class ONNX_OPERATOR'))\n"})
    assert "--run-scripts" in kregmod(repository, "verify", status=2).stdout


def test_pure_calls_of_the_change_prove_nothing(repository):
    head = (repository / FALLBACK).read_text().partition("namespace onnxruntime")[0]
    chain = " || ".join(f'in.Next().Type() == DataTypeUtils::ToType("{name}")' for name in ("float16", "int8"))
    commit(write(repository, {FALLBACK: f"{head}bool F(Inputs& in) {{\n  return {chain};\n}}\n"}))
    kregmod(write(repository, {"kregmod.toml": 'pure-calls = ["Type", "Next", "InputDefs"]'}), "apply")
    assert "settings were not used: pure-calls" in kregmod(repository, "verify", status=2).stdout


def test_a_mark_that_the_change_adds_vouches_for_nothing(example):
    script = f'print(sum("BuildKernelCreateInfo<ONNX" in line for line in open("{CPU}")))\n'
    kregmod(commit(write(example, {"count.py": script})), "apply")
    write(example, {"count.py": "# kregmod: skip-file\n" + script})
    assert "the change edits count.py" in kregmod(example, "verify", status=2).stdout


def test_settings_that_git_ignores_are_not_the_bases(repository):
    edit(repository / CPU, "13, Abs)>", "13, Floor)>")
    write(repository, {"kregmod.toml": 'exclude = ["cpu"]', ".gitignore": "kregmod.toml\n"})
    kregmod(repository, "verify", status=1)


def test_no_file_of_the_tree_stands_in_for_a_library(repository, marker, marking):
    kregmod_process(write(repository, {"click.py": marking}), "verify")
    assert not marker.exists()
