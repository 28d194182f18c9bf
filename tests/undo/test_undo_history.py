"""With git's history, `undo` gives back the text from before the migration."""

import pytest
from undoing import migrate

from support import (
    CPU,
    EP,
    FALLBACK,
    READER,
    WEBGPU,
    codes,
    commit,
    declaration,
    edit,
    entry,
    git,
    inlined,
    kregmod,
    report,
    snapshot,
)

PLUGIN = "onnxruntime/core/providers/plugin/plugin_kernels.cc"
ABS = inlined("Abs", "13", EP)


@pytest.mark.parametrize("committed", [False, True])
def test_the_same_bytes_come_back(repository, committed):
    old = snapshot(repository)
    migrate(repository, with_tests=True)
    if committed:
        commit(repository)
    for _ in range(2):
        kregmod(repository, "undo")
        assert snapshot(repository) == old


def test_a_migration_in_stages(repository):
    old = snapshot(repository)
    for only in ("hoist-tables", "hoist-tables,inline-class,build-scripts"):
        kregmod(repository, "apply", "--only", only)
        commit(repository)
    kregmod(commit(migrate(repository)), "undo")
    assert snapshot(repository) == old


def test_with_autocrlf(repository):
    windows = repository.parent / "windows"
    git(repository, "clone", "-q", "-c", "core.autocrlf=true", ".", windows)
    old = snapshot(windows)
    kregmod(migrate(windows), "undo")
    assert snapshot(windows) == old


def test_later_edits_are_kept(repository):
    expected = (repository / CPU).read_text().replace("The plain shape", "Mine")
    for spelled in (declaration, entry):
        expected = expected.replace(spelled("Abs", "13", EP), spelled("Abs", "13", EP) + spelled("Tanh", "13", EP))
    commit(migrate(repository))
    edit(repository / CPU, ABS, ABS + inlined("Tanh", "13", EP))
    edit(commit(repository) / CPU, "The plain shape", "Mine")
    kregmod(repository, "undo")
    assert (repository / CPU).read_text() == expected


def test_a_type_that_the_policy_gained_is_kept(repository):
    commit(migrate(repository))
    edit(repository / FALLBACK.replace(".cc", ".h"), "tensor(float8e5m2)", "tensor(int4)")
    kregmod(commit(repository), "undo")
    assert 'ToType("int4")' in (repository / FALLBACK).read_text()
    assert "Proved" in kregmod(repository, "verify").stdout


def test_a_table_that_can_no_longer_go_back_stays(repository):
    commit(migrate(repository))
    edit(repository / CPU, "Status RegisterOnnxOperatorKernels", "#undef WITH_HALF\nStatus RegisterOnnxOperatorKernels")
    assert "table-immovable" in codes(report(commit(repository), "undo", status=1)["findings"])
    kregmod(repository, "verify")


def test_a_script_stays_patched_while_a_file_needs_that(repository):
    patched = snapshot(commit(migrate(repository)))[READER]
    kregmod(repository, "undo", "--exclude", CPU)
    kregmod(repository, "undo", WEBGPU)
    assert snapshot(repository)[READER] == patched


def test_what_a_person_migrated_is_undone_only_by_name(repository):
    old = snapshot(repository)
    assert "migrated-by-hand" in codes(report(repository, "undo")["findings"])
    assert snapshot(repository) == old
    kregmod(repository, "undo", PLUGIN)
    assert snapshot(repository)[PLUGIN] != old[PLUGIN]
