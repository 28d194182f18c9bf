"""Finds the scripts that read provider files, and says what to do about one that holds files back."""

import os
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from kregmod.engine.codemod import Codemod, ScriptCodemod, installed_codemods
from kregmod.engine.script import READER, Script, ScriptReport
from kregmod.messages.engine import SCRIPT_UNPATCHABLE, UNREADABLE
from kregmod.workspace.memo import remembered
from kregmod.workspace.search import Needles, searchable
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree, matches, stem_of

_OTHER_LANGUAGES = (
    *(".sh", ".bash", ".zsh", ".awk", ".sed", ".pl", ".pm", ".rb", ".js", ".mjs", ".cjs", ".ts", ".mts"),
    *(".cmake", "CMakeLists.txt", ".ps1", ".psm1", ".bat", ".cmd", "Makefile", ".mk"),
)
_SCRIPTS = (".py", ".pyw", *_OTHER_LANGUAGES)
_PYTHON_LINE = re.compile(rb"(?:\xef\xbb\xbf)?#!.*(?:python|pypy|\buv )")
_SOURCE_SUFFIX = re.compile(rb"""\.c(?:c|pp|xx|u)["'`\s]""")
_READER = stem_of(READER.path).encode()  # as scripts import it


class TreeScripts:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._table_type = [tree.config.table_type.encode()]
        named = filter(None, [*tree.config.script_inputs, tree.config.registration_reader])
        configured = set(filter(tree.exists, named))  # even if git ignores them
        paths = set(tree.files).difference(tree.cpp_files) | configured
        unnamed = [path for path in paths if path.rfind(".") <= path.rfind("/") or path in configured]
        scripts = {path for path in paths if path.endswith(_SCRIPTS)}
        scripts.update(path for path in unnamed if self._text_of(path, 2) == b"#!")
        self._python = {path for path in scripts if path.endswith((".py", ".pyw"))}
        self._others = scripts - self._python
        self._naming_the_reader: Collection[str] = self._python  # fewer, once `candidates` has searched them

    def _text_of(self, path: str, limit: int | None = None) -> bytes:
        """Empty for a file that cannot be read."""
        try:
            return self.tree.read(path, limit) or b""
        except OSError:
            return b""

    def candidates(self, words: Sequence[bytes]) -> dict[str, bool]:
        """The scripts that hold a word or name the reader or a provider file, and whether each is Python."""
        tree, has_word = self.tree, Needles([*words, _READER]).are_in
        others = tree.files_where(self._others, lambda data: has_word(data) or _PYTHON_LINE.match(data))
        self._python.update(path for path in others if _PYTHON_LINE.match(self._text_of(path)))
        python = tree.files_where(self._python, lambda data: has_word(data) or self.providers_named_in(data))
        self._naming_the_reader = python
        found = [*python, *filter(self._text_of, set(others) - self._python)]
        return dict(sorted((tree.real(path) or path, path in self._python) for path in found))

    def read(self, path: str) -> bytes:
        return self.tree.read(path) or b""

    @remembered
    def importers(self, path: str) -> list[str]:
        """The Python scripts that may import this one."""
        name = os.fsencode(posixpath.basename(path.removesuffix("/__init__.py")).removesuffix(".py"))
        statement = re.compile(rb"(?:import|from)\b[^\n]*\b%b\b|^\s*%b,?\s*$" % ((re.escape(name),) * 2), re.M)
        naming = self.tree.files_with(
            set(self._naming_the_reader if name == _READER else self._python) - {path}, [name]
        )
        return [other for other in naming if statement.search(searchable(self._text_of(other)))]

    @remembered
    def _providers_named(self, name: str) -> list[str]:
        """`_kernels.cc` names the end of a file's name; `.cc` is every source, and no provider in particular."""
        by_name = self.tree.by_name
        names = [other for other in by_name if other.endswith(name)] if name.startswith("_") else [name]
        return self.tree.files_with([path for other in names for path in by_name.get(other, ())], self._table_type)

    def has_provider(self, pattern: str) -> bool:
        """Whether a pattern names a file with a table, or a folder above one."""
        hint = max(re.split(r"[*?\[\]]", pattern), key=len)
        named = (path for path in self.tree.cpp_files if hint in path and matches(path, [pattern]))
        return any(self.tree.files_with([path], self._table_type) for path in named)

    def providers_named_in(self, data: bytes) -> list[str]:
        found = []
        for suffix in _SOURCE_SUFFIX.finditer(data):
            before = data[max(suffix.start() - 100, 0) : suffix.end() - 1]
            name = re.split(rb"[^\w.+-]", before)[-1].decode()
            found += self._providers_named(name)
        return found


def is_script(path: str, data: bytes) -> bool:
    return path.endswith(_SCRIPTS) or data.startswith(b"#!")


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


def _inspect(codemod: ScriptCodemod, files: TreeScripts, path: str, is_python: bool) -> tuple[bytes, ScriptReport]:
    try:
        data = files.read(path)
    except OSError as error:
        return b"", ScriptReport(0, 0, (UNREADABLE.in_file(path, error.strerror or str(error)),))
    return data, (codemod.inspect if is_python else codemod.inspect_foreign)(path, data, files.tree.config)


def _without_what_verify_runs(report: ScriptReport, path: str, config: Config) -> ScriptReport:
    """Whoever lists a script in `reader-commands` claims that it survives the migration, and `verify` tests that."""
    findings = [
        item for item in report.findings if item.code != SCRIPT_UNPATCHABLE.code or not _is_run(item.path, config)
    ]
    needs_unwrapped = report.needs_unwrapped and not _is_run(path, config)
    return report._replace(findings=tuple(findings), needs_unwrapped=needs_unwrapped)


def _is_run(path: str, config: Config) -> bool:
    """Whether a command names the script, by its path or, after a `cd`, by the end of its path."""
    for command in config.reader_commands:
        with suppress(ValueError):
            for word in shlex.split(command.replace("\\", "/").replace(";", " ")):
                if f"/{path}".endswith("/" + word) or word.endswith("/" + path):
                    return True
    return False


def listed_inputs(config: Config, path: str) -> tuple[str, ...] | None:
    """What `script-inputs` says that a script reads."""
    return next((inputs for script, inputs in config.script_inputs.items() if matches(path, [script])), None)


def _inputs(files: TreeScripts, path: str, report: ScriptReport) -> tuple[str, ...] | None:
    """The settings have the last word. Without one, it reaches what it names, or everything if it names nothing."""
    listed = listed_inputs(files.tree.config, path)
    if listed is not None:
        return listed
    names_a_provider = any(not name.isidentifier() and files.has_provider(name) for name in report.names)
    return report.names if names_a_provider else None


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
    import json

    return json.dumps(value, ensure_ascii=False)
