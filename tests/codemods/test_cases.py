"""Each case is NAME.before.cc and, unless it must stay as it is, NAME.after.cc. `// Reports:` lists its messages."""

import re
from pathlib import Path

import pytest

import kregmod
from kregmod.verify.run import verify_tree
from kregmod.workspace.tree import open_tree
from support import codes, commit, git, provider, small_tree, snapshot

CASES = Path(__file__).parents[1] / "cases"
NAMES = sorted(path.name.removesuffix(".before.cc") for path in CASES.glob("*.before.cc"))
CHANGING = [name for name in NAMES if (CASES / f"{name}.after.cc").exists()]
every_case = pytest.mark.parametrize("name", NAMES)


def before(name):
    return (CASES / f"{name}.before.cc").read_bytes()


def after(name):
    return (CASES / f"{name}.after.cc").read_bytes() if name in CHANGING else before(name)


def migrated(folder, **options):
    plan = kregmod.plan(folder, **options)
    assert "check-failed" not in codes(plan.findings)
    kregmod.apply(plan)
    return (folder / "provider.cc").read_bytes()


@every_case
def test_output_messages_and_second_run(name, tmp_path):
    plan = kregmod.plan(small_tree(tmp_path, before(name)))
    reports = re.match(rb"// Reports: (.*)", before(name))
    assert codes(plan.findings) == (sorted(reports[1].decode().split(", ")) if reports else [])
    kregmod.apply(plan)
    assert (tmp_path / "provider.cc").read_bytes().decode() == after(name).decode()
    assert kregmod.plan(tmp_path).changes == ()


@every_case
def test_registers_the_same(name, tmp_path, compiler, execute):
    source = small_tree(tmp_path, before(name)) / "provider.cc"
    configurations = [(), ("-DFEATURE",)] if b"FEATURE" in before(name) else [()]
    printed = [execute(compiler, source, *flags) for flags in configurations]
    assert printed[0]
    migrated(tmp_path)
    assert [execute(compiler, source, *flags) for flags in configurations] == printed


@pytest.mark.parametrize("name", [name for name in CHANGING if not name.startswith("refused")])
def test_half_migrated_ends_like_fresh(name, tmp_path):
    small_tree(tmp_path, before(name))
    for codemod in ("constexpr-tables", "validate-tables" if name == "plain" else "hoist-tables", "hoist-tables"):
        migrated(tmp_path, only=[codemod])
    assert migrated(tmp_path) == after(name)


SAVED_AS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "latin-1": lambda data: data + b"// caf\xe9\n",
    "no final newline": lambda data: data.rstrip(),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", CHANGING)
def test_as_users_save_it(name, saved, tmp_path):
    convert = SAVED_AS[saved]
    plan = kregmod.plan(commit(small_tree(tmp_path, convert(before(name)))))
    git(tmp_path, "apply", input=plan.patch(), text=False)
    patched = snapshot(tmp_path)
    assert patched["provider.cc"] == convert(after(name))
    assert all(patched[change.path] == change.after for change in plan.changes)


def test_tabs(tmp_path):
    def tabbed(data):
        return re.sub(rb"(?m)^(  )+(?=\S)", lambda indent: b"\t" * (len(indent[0]) // 2), data)

    result = migrated(small_tree(tmp_path, tabbed(before("plain"))))
    assert result.replace(b"\t", b"  ") == after("plain")
    assert b"\n\t\tBuildKernelCreateInfo<void>" in result


@pytest.mark.parametrize("name", CHANGING)
def test_verify_agrees(name, tmp_path):
    migrated(commit(small_tree(tmp_path, before(name))))
    verdict = verify_tree(open_tree([tmp_path]), "HEAD", None, None, 1)
    is_beyond_a_skeleton = name == "function_as_entry"
    assert verdict.status == ("unknown" if is_beyond_a_skeleton else "proved"), verdict.files


def test_a_comment_before_a_declaration_that_goes_keeps_no_blank(tmp_path):
    small_tree(tmp_path, provider("Abs").replace("class ", "/* slow */ class "))
    assert b"/* slow */\n" in migrated(tmp_path)
