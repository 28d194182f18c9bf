"""Finds the scripts that read provider files, and says what to do about one that holds files back."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator, Sequence

from kregmod.engine.codemod import Codemod, ScriptCodemod
from kregmod.engine.recipe import installed_codemods
from kregmod.engine.scripts.files import TreeScripts
from kregmod.engine.scripts.script import Script, ScriptReport
from kregmod.messages.engine import SCRIPT_UNPATCHABLE, UNREADABLE
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree


def find_scripts(tree: Tree, selected: Sequence[Codemod]) -> list[Script]:
    """Those that depend on how entries are spelled."""
    return [script for script in find_readers(tree, selected) if script.minds_spelling]


def find_readers(tree: Tree, selected: Sequence[Codemod]) -> Iterator[Script]:
    """Searches the whole tree, whatever was selected: a script depends on its files wherever it lives."""
    files = TreeScripts(tree)
    names = {codemod.name for codemod in selected}  # a worker has copies of the codemods
    for codemod in installed_codemods():
        if not isinstance(codemod, ScriptCodemod):
            continue
        needles = list(codemod.needles(tree.config))
        inspector = codemod.among(files)
        for path, is_python in files.candidates(needles).items():
            data, report = _inspect(inspector, files, path, is_python)
            if not (report.patches or report.patched or report.findings or report.by_line or report.starts_at):
                continue
            on_disk = tree.is_checked_out(path)
            writable = codemod.name in names and on_disk and not tree.is_excluded(path) and tree.real(path) is not None
            report = _without_what_verify_runs(report, path, tree.config)
            yield Script(path, data, inspector, report, _inputs(files, path, report), writable, on_disk)
    files.forget_texts()


def _inspect(codemod: ScriptCodemod, files: TreeScripts, path: str, is_python: bool) -> tuple[bytes, ScriptReport]:
    config = files.tree.config
    try:
        data = files.read(path)
    except OSError as error:
        return b"", ScriptReport(0, 0, (UNREADABLE.at(path, (1, 1), error.strerror or str(error)),))
    if is_python:
        return data, codemod.inspect(path, data, config)
    return data, codemod.inspect_foreign(path, data, config)


def _without_what_verify_runs(report: ScriptReport, path: str, config: Config) -> ScriptReport:
    """Whoever lists a script in `reader-commands` claims that it survives the migration, and `verify` tests that."""
    findings = []
    for finding in report.findings:
        if finding.code != SCRIPT_UNPATCHABLE.code or not _is_run(finding.path, config):
            findings.append(finding)
    needs_unwrapped = report.needs_unwrapped and not _is_run(path, config)
    return report._replace(findings=tuple(findings), needs_unwrapped=needs_unwrapped)


def _is_run(path: str, config: Config) -> bool:
    """Whether a command names the script, by its path or, after a `cd`, by the end of its path."""
    for command in config.reader_commands:
        try:
            words = shlex.split(command.replace("\\", "/").replace(";", " "))
        except ValueError:
            continue
        for word in words:
            if path in (word, word.removeprefix("./")) or path.endswith("/" + word) or word.endswith("/" + path):
                return True
    return False


def listed_inputs(config: Config, path: str) -> tuple[str, ...] | None:
    """What `script-inputs` says that a script reads."""
    for script, inputs in config.script_inputs.items():
        if matches(path, [script]):
            return inputs
    return None


def _inputs(files: TreeScripts, path: str, report: ScriptReport) -> tuple[str, ...] | None:
    """The settings have the last word. Without one, it reaches what it names, or everything if it names nothing."""
    listed = listed_inputs(files.tree.config, path)
    if listed is not None:
        return listed
    for name in report.names:
        if not name.isidentifier() and files.has_provider(name):
            return report.names
    return None


def remedy_for(script: Script, held: Sequence[str]) -> str:
    """What to do about a script that holds files back, with the settings to paste."""
    command = shlex.quote(script.path)
    python = "python" if os.name == "nt" else "python3"
    command = f"{python} {command}" if script.path.endswith(".py") else f"./{command}"
    return (
        "If the script survives the migration, put the command that runs it at the top of kregmod.toml; "
        "`kregmod verify --run-scripts` then tests that:\n"
        f"reader-commands = {_as_toml([command])}\n"
        "If it reads fewer files, paste this at the end, and delete the others:\n"
        "[script-inputs]\n"
        f"{_as_toml(script.path)} = {_as_toml(sorted(held))}\n"
        "Otherwise make it work with both styles. Last, `# kregmod: skip` vouches for a line without any test."
    )


def _as_toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
