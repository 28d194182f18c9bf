"""What was written against a release, or stored with it, still works.

`old` is the example of 0.1.0. Each other folder holds what one release offered, and in `migrated` the files that its
`apply --with-tests` wrote for `old`. Never regenerate these.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import click
import pytest

import kregmod as api
from kregmod import plugin
from kregmod.cli import main
from kregmod.report.catalogue import all_messages
from support import (
    CPU,
    EP,
    FALLBACK,
    commit,
    declaration,
    edit,
    entry,
    git,
    inlined,
    kregmod,
    kregmod_process,
    run,
    snapshot,
    write,
)

HERE = Path(__file__).parent
INCLUDES = ("-std=c++17", "-Iinclude/onnxruntime", "-Ionnxruntime")


@pytest.fixture(params=["v0_1_0", "v0_2_0", "v0_3_0"])
def release(request):
    return HERE / request.param


@pytest.fixture
def interface(release):
    return json.loads((release / "interface.json").read_text())


@pytest.fixture
def old(tmp_path):
    return commit(shutil.copytree(HERE / "old", tmp_path / "tree"))


def migrate_as_released(tree, release):
    writer = HERE / "v0_2_0" if release.name == "v0_3_0" else release  # 0.3.0 wrote the same bytes
    return commit(write(tree, snapshot(writer / "migrated")), "migrate")


def fields_of(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from fields_of(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from fields_of(item, path + "[]")
    elif value is not None:
        yield f"{path}: {type(value).__name__}"


def test_flags(interface):
    for name, released in interface["options"].items():
        offered = set()
        for option in main.get_command(click.Context(main), name).params:
            offered.update(option.opts)
            offered.update(f"{flag}={choice}" for flag in option.opts for choice in getattr(option.type, "choices", ()))
        assert offered >= set(released.split()), name


def test_exit_codes_and_json_fields(old, interface):
    for command, released in interface["runs"].items():
        result = json.loads(kregmod(old, *command.split(), "--format", "json", status=released["exit"]).stdout)
        assert result["version"] == 1
        assert set(fields_of(result)) >= set(released["fields"]), command


def test_message_codes_and_python_names(interface):
    severities = {code: message.severity for code, message in all_messages().items()}
    assert severities.items() >= interface["codes"].items()
    assert all(getattr(api, name) for name in interface["python"])
    assert all(getattr(plugin, name) for name in interface.get("plugin", ()))


def test_settings(old, release):
    expected = kregmod(old, "diff").stdout
    assert kregmod(old, "diff", "--config", release / "settings.toml").stdout == expected != ""


def test_plug_in(old, tmp_path):
    distribution = {
        "limit_tables.py": (HERE / "v0_1_0" / "limit_tables.py").read_bytes(),
        "limit_tables-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: limit-tables\nVersion: 1.0\n",
        "limit_tables-1.0.dist-info/entry_points.txt": "[kregmod.codemods]\nlimit-tables = limit_tables:LimitTables\n",
    }
    environment = {**os.environ, "PYTHONPATH": str(write(tmp_path / "site", distribution))}
    assert "limits added: 7" in kregmod_process(old, "apply", env=environment).stdout
    kregmod_process(old, "check", env=environment)
    run("c++", *INCLUDES, "-fsyntax-only", CPU, cwd=old)


def test_migrated_tree_passes_check_and_verify(old, release):
    migrate_as_released(old, release)
    assert "No changes; 7 tables read." in kregmod(old, "check", "--with-tests").stdout
    assert "Proved: 7 tables" in kregmod(old, "verify", "--base", "HEAD~").stdout


@pytest.mark.parametrize("command", ["rebase main topic", "merge topic"])
def test_git_set_up_still_merges(old, release, command):
    git(old, "checkout", "-q", "-b", "topic")
    for spelled in (declaration, entry):
        edit(old / CPU, spelled("Abs", "13", EP), spelled("Abs", "13", EP) + spelled("Tanh", "13", EP))
    edit(old / FALLBACK, "std::vector<const NodeArg*> preferred;", "std::vector<const NodeArg*> preferred{};")
    git(commit(old), "checkout", "-q", "main")
    expected = snapshot(migrate_as_released(old, release))
    driver = (release / "git-config").read_text().replace("PYTHON", sys.executable)
    set_up = {"config": (old / ".git/config").read_text() + driver}
    write(old / ".git", set_up | {"info/attributes": (release / "git-attributes").read_bytes()})
    git(old, *command.split())
    line = inlined("Abs", "13", EP).encode()
    expected[CPU] = expected[CPU].replace(line, line + inlined("Tanh", "13", EP).encode())
    expected[FALLBACK] = expected[FALLBACK].replace(b"preferred;", b"preferred{};", 1)
    assert snapshot(old) == expected
    kregmod(old, "check")
