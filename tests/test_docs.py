"""The manual: its commands run, and it names all that there is."""

import re
import shutil
import sys

import click
import pytest

import kregmod as api
from kregmod.cli import main
from kregmod.engine.codemod import installed_codemods
from kregmod.report.catalogue import all_messages
from kregmod.workspace.settings import load_config, tree_settings
from support import CPU, PROJECT, commit, declaration, edit, entry, git, kregmod, run, write

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def text_of(name):
    return (PROJECT / "docs" / name).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def steps_of(page):
    """Each command, with the output that a `console` block shows for it."""
    for language, block in re.findall(r"(?ms)^```(sh|console)\n(.*?)^```", page.read_text(encoding="utf-8")):
        if language == "sh":
            yield from ((line, "...") for line in block.splitlines())
        else:
            yield from (step.partition("\n")[::2] for step in re.split(r"(?m)^\$ ", block)[1:])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|console|python)")], ids=lambda page: page.name
)
def test_commands_run(page, repository):
    """Each page starts on an example, with the old-style branches `topic` and `other`. `# exit N` expects a code."""
    for branch, after in (("topic", "Abs"), ("other", "Floor")):
        git(repository, "checkout", "-q", "-b", branch, "main")
        for spelled in (declaration, entry):
            line = spelled(after, "13", "kCpuExecutionProvider")
            edit(repository / CPU, line, line + line.replace(after, "Tanh"))
        commit(repository)
    git(repository, "checkout", "-q", "main")
    if page.name in ("kernels.md", "models.md"):
        repository = commit(shutil.copytree(PROJECT / "examples/operators", repository.parent / "operators"))
    for line, shown in steps_of(page):
        status = re.search(r"# exit (\d)", line)
        printed = run("bash", "-c", f"exec 2>&1; {line}", cwd=repository, status=int(status[1]) if status else 0).stdout
        pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
        assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"{line}\n{printed}"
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
    lists = re.findall(r"(?m)^- An? \*\*(\w+)(.*(?:\n  .*)*)", text_of("commands.md").partition("\n## Messages\n")[2])
    listed = [(code, severity) for severity, text in lists for code in re.findall(r"`([\w-]+)`", text)]
    assert sorted(listed) == sorted((item.code, item.severity) for item in all_messages().values())
    assert all(f"`{name}" in text_of("integrations.md") for name in api.__all__ if name != "__version__")


def test_every_command_is_documented_and_every_option_has_help():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    context = click.Context(main)
    for name in main.list_commands(context):
        assert f"kregmod {name}" in manual
        for option in main.get_command(context, name).params:
            assert isinstance(option, click.Argument) or option.help or option.opts[-1] in manual


@pytest.mark.parametrize(
    "page", [*PAGES, PROJECT / "CHANGELOG.md", PROJECT / "examples/README.md"], ids=lambda page: page.name
)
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
    listed = " ".join(kregmod(tmp_path, "explain").stdout.split())
    assert all(f"{item.code} {item.summary}" in listed for item in all_messages().values())


def test_codemod_of_the_guide():
    names = {}
    exec(blocks(PROJECT / "docs/codemod-api.md", "py")[0], names)
    names["test_the_comment_is_added_once"]()
