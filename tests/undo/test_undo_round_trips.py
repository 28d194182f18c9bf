"""`undo` after `apply`, on every case and on generated files."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from undoing import comments_of, migrate, tables_of, undo, undo_plan, verdict

from kregmod.kernels.index import Index
from kregmod.workspace.tree import open_tree
from strategies import providers
from support import commit, git, run, small_tree, snapshot

CASES = Path(__file__).parents[1] / "cases"
NAMES = sorted(path.name.removesuffix(".before.cc") for path in CASES.glob("*.before.cc"))
CHANGING = [name for name in NAMES if (CASES / f"{name}.after.cc").exists()]
STYLE = "--style={BasedOnStyle: Google, ColumnLimit: 0, SortIncludes: false}"


def before(name):
    return (CASES / f"{name}.before.cc").read_bytes()


def there_and_back(folder):
    """Checks what holds for every file, and gives the migrated and the restored text."""
    source = folder / "provider.cc"
    files = snapshot(folder).keys()
    migrated = snapshot(migrate(folder))["provider.cc"]
    assert set(undo(folder)) <= {"table-not-hoisted", "text-dropped"}
    restored = source.read_bytes()
    assert snapshot(folder).keys() == files
    assert not re.search(rb"constexpr BuildKernel|IsKernelRegistrationTableValid|_validation\.h", restored)
    assert comments_of(restored) == comments_of(migrated)
    return migrated, restored


@pytest.mark.parametrize("name", CHANGING)
def test_case_is_proved_and_migrates_again(name, tmp_path):
    migrated, restored = there_and_back(commit(small_tree(tmp_path, before(name))))
    assert not re.search(rb"<\s*(class|struct) ", restored)
    assert b"\nstatic const BuildKernel" not in restored
    result = verdict(tmp_path)
    expected = "unknown" if name == "function_as_entry" else "proved"  # that needs a real build
    assert result.status == ("unchanged" if restored == before(name) else expected), result.files
    again = snapshot(migrate(tmp_path))["provider.cc"]
    if name == "half_migrated":  # its table was named by hand, and the old style has no place for such a name
        migrated = migrated.replace(b"by_hand", b"register_table")
    assert tables_of(again) == tables_of(migrated)


@pytest.mark.parametrize("name", CHANGING)
def test_case_registers_the_same(name, tmp_path, execute):
    source = small_tree(tmp_path, before(name)) / "provider.cc"
    configurations = [(), ("-DFEATURE",)] if b"FEATURE" in before(name) else [()]
    printed = [execute("c++", source, *flags) for flags in configurations]
    there_and_back(tmp_path)
    assert [execute("c++", source, *flags) for flags in configurations] == printed


@pytest.mark.parametrize("name", CHANGING)
def test_formatted_case_stays_formatted(name, tmp_path):
    formatted = run("clang-format", STYLE, input=before(name), text=False).stdout
    migrated, restored = there_and_back(small_tree(tmp_path, formatted))
    if name == "comments":  # a remark is carried to a commented-out entry, whose column moves
        assert run("clang-format", STYLE, input=migrated, text=False).stdout.decode() == migrated.decode()
    assert run("clang-format", STYLE, input=restored, text=False).stdout.decode() == restored.decode()


@pytest.mark.parametrize("name", sorted(set(NAMES) - set(CHANGING)))
def test_old_style_stays_as_it_is(name, tmp_path):
    assert undo_plan(small_tree(tmp_path, before(name))).changes == ()


SAVED_AS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "latin-1": lambda data: data + b"// caf\xe9\n",
    "no final newline": lambda data: data.rstrip(),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", ["comments", "guarded_table", "layout", "wrapper_macros"])
def test_as_users_save_it(name, saved, tmp_path):
    convert = SAVED_AS[saved]
    _, clean = there_and_back(small_tree(tmp_path / "clean", before(name)))
    _, restored = there_and_back(small_tree(tmp_path / "saved", convert(before(name))))
    assert restored == convert(clean)


def kernels(folder):
    (provider,) = Index(open_tree([folder])).providers
    return [(item.kernel, item.homes, item.entry.guards) for item in provider.registrations]


@settings(max_examples=100)
@given(providers())
def test_generated_file(tmp_path_factory, generated):
    folder = small_tree(tmp_path_factory.mktemp("tree"), generated.data)
    registered = kernels(folder)
    migrated = snapshot(migrate(folder))["provider.cc"]
    plan = undo_plan(folder)
    assert plan.findings == ()
    git(folder, "apply", input=plan.patch(), text=False)
    restored = snapshot(folder)
    assert all(restored.get(change.path) == change.result for change in plan.changes)
    assert restored.keys() == {"provider.cc", "kernel.h"}
    data = restored["provider.cc"]
    assert not re.search(rb"constexpr|static_assert|<class|_table\b(?<!function_table)", data)
    assert kernels(folder) == registered
    assert sorted(re.findall(rb"remark\d+x", data)) == sorted(word.encode() for word in generated.comments)
    assert data.count(b"\r\n") == (data.count(b"\n") if b"\r" in generated.data else 0)
    assert undo_plan(folder).changes == ()
    assert tables_of(snapshot(migrate(folder))["provider.cc"]) == tables_of(migrated)


@settings(max_examples=12)
@given(providers())
def test_generated_file_is_proved_and_runs(tmp_path_factory, execute, generated):
    folder = commit(small_tree(tmp_path_factory.mktemp("tree"), generated.data))
    configurations = ((), ("-DA", "-DB"))
    printed = [execute("c++", folder / "provider.cc", *flags) for flags in configurations]
    _, restored = there_and_back(folder)
    assert verdict(folder).status == ("unchanged" if restored == generated.data else "proved")
    assert [execute("c++", folder / "provider.cc", *flags) for flags in configurations] == printed
