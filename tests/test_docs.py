"""The manual: its commands run, and it names all that there is."""

import re
import sys

import click
import pytest

import kregmod as api
from kregmod.cli import main
from kregmod.engine.recipe import installed_codemods
from kregmod.report.catalogue import all_messages
from kregmod.workspace.settings import load_config, tree_settings
from support import CPU, PROJECT, commit, declaration, edit, entry, git, kregmod, run, write

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def text_of(name):
    return (PROJECT / "docs" / name).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_commands_run(page, repository):
    """Each page starts on the example, with the old-style branches `topic` and `other`. `# exit N` expects a code."""
    for branch, after in (("topic", "Abs"), ("other", "Floor")):
        git(repository, "checkout", "-q", "-b", branch, "main")
        for spelled in (declaration, entry):
            line = spelled(after, "13", "kCpuExecutionProvider")
            edit(repository / CPU, line, line + line.replace(after, "Tanh"))
        commit(repository)
    git(repository, "checkout", "-q", "main")
    for line in "".join(blocks(page, "sh")).splitlines():
        status = re.search(r"# exit (\d)", line)
        run("bash", "-c", line, cwd=repository, status=int(status[1]) if status else 0)
    for program in blocks(page, "python"):
        assert CPU in run(sys.executable, "-c", program, cwd=repository).stdout


def test_settings_example(tmp_path):
    (settings,) = blocks(PROJECT / "docs/configuration.md", "toml")
    assert (
        load_config(write(tmp_path, {"kregmod.toml": settings}) / "kregmod.toml").codemod_values["table-name"]
        == "k{Stem}Table"
    )


def test_every_setting_codemod_and_message_is_documented():
    of_codemods = {setting.key for codemod in installed_codemods() for setting in codemod.settings}
    documented = re.findall(r"(?m)^\| `([a-z-]+)` \|", text_of("configuration.md"))
    assert sorted(documented) == sorted({*tree_settings(), *of_codemods})
    assert all(f"\n## {codemod.name}\n" in text_of("codemods.md") for codemod in installed_codemods())
    rows = set(re.findall(r"(?m)^\| `.*", text_of("messages.md")))
    assert rows == {f"| `{item.code}` | {item.severity} | {item.summary} |" for item in all_messages().values()}
    assert all(f"`{name}" in text_of("api.md") for name in api.__all__ if name != "__version__")


def test_every_command_and_option_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    context = click.Context(main)
    for name in main.list_commands(context):
        assert f"kregmod {name}" in manual
        for option in main.get_command(context, name).params:
            assert isinstance(option, click.Argument) or option.opts[-1] in manual


@pytest.mark.parametrize("page", [*PAGES, PROJECT / "examples/README.md"], ids=lambda page: page.name)
def test_links(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\(([\w./#-]+)\)", page.read_text(encoding="utf-8"))
    ):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text(encoding="utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("codemod", installed_codemods(), ids=lambda codemod: codemod.name)
def test_explain_shows_what_the_codemod_does(codemod, tmp_path):
    name = "tool.py" if codemod.name == "build-scripts" else "provider.cc"
    api.apply(api.plan(write(tmp_path, {name: codemod.before}), only=[codemod.name]))
    result = (tmp_path / name).read_text()
    assert all(part in result for part in codemod.after.split("...\n"))
    assert codemod.after.splitlines()[-1] in kregmod(tmp_path, "explain", codemod.name).stdout


def test_explain_a_message(tmp_path):
    assert all(message.before and message.after and message.remedy for message in all_messages().values())
    printed = kregmod(tmp_path, "explain", "directive-in-the-way").stdout
    assert printed.index("Before:") < printed.index("#define WITH_HALF") < printed.index("After:")
    assert "reader-blind" in kregmod(tmp_path, "explain").stdout
