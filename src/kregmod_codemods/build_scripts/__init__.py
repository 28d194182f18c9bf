"""build-scripts: teaches the Python scripts that read provider files to accept both spellings of an entry."""

from __future__ import annotations

import re
from collections.abc import Iterable

from kregmod.plugin import Config, ScriptCodemod, ScriptFiles, ScriptReport, Tally, message_for
from kregmod_codemods.build_scripts.messages import SCRIPT_UNPATCHABLE
from kregmod_codemods.build_scripts.spelling import spelling_of

_UNRELATED = ScriptReport(0, 0, ())
_VOUCHED_FOR = ScriptReport(0, 0, (), by_line=True)  # for the new spelling, which says nothing of new line breaks
_COMMENTS = re.compile(rb"(?m)^[ \t]*#.*|[ \t]# [^\"\n]*$")
_CONFLICT = re.compile(rb"(?m)^<{7} ")


class BuildScripts(ScriptCodemod):
    name = "build-scripts"
    summary = "Makes the Python scripts that read provider files accept both spellings of an entry."
    before = 'if line.startswith("BuildKernelCreateInfo<ONNX"):\n    count += 1\n'
    after = 'if line.startswith(("BuildKernelCreateInfo<ONNX", "BuildKernelCreateInfo<class ONNX")):\n    count += 1\n'
    messages = (SCRIPT_UNPATCHABLE,)
    tallies = (Tally("matchers_patched", "matcher", "matchers", "patched"),)
    order = 70

    def __init__(self, neighbours: ScriptFiles | None = None) -> None:
        self._neighbours = neighbours

    def among(self, files: ScriptFiles) -> BuildScripts:
        """The codemod for one tree, in which it follows imports and knows the provider files."""
        return BuildScripts(files)

    def needles(self, config: Config) -> Iterable[bytes]:
        return spelling_of(config).needles

    def inspect(self, path: str, data: bytes, config: Config) -> ScriptReport:
        spelling = spelling_of(config)
        code = _COMMENTS.sub(b"", data.replace(b"\0", b""))
        telling = spelling.is_telling(code.decode("latin-1"))
        if not telling and not (self._neighbours and self._neighbours.providers_named_in(code)):
            return _UNRELATED
        from kregmod_codemods.build_scripts.analysis import problems_of
        from kregmod_codemods.build_scripts.gathering import gathers_lines
        from kregmod_codemods.build_scripts.modules import UNPARSABLE, Module, Problem, Program

        try:
            script = Module(path, data, spelling)
        except UNPARSABLE as error:
            return _unparsable(path, data, error) if telling else _UNRELATED
        by_line = telling and not gathers_lines(script.tree, spelling)
        if script.is_left_out:
            return ScriptReport(0, 0, (), by_line)
        try:
            program = Program(script, spelling, self._neighbours)
            if not program.concerns_providers():
                return _UNRELATED
            problems = program.unparsable + problems_of(program)
        except (RecursionError, ValueError, OSError):
            problem = Problem(path, (1, 1), "this script is too intricate to follow")
            return ScriptReport(0, 0, (SCRIPT_UNPATCHABLE.at(*problem),), by_line=True)
        findings = tuple(SCRIPT_UNPATCHABLE.at(*problem) for problem in problems)
        return ScriptReport(len(script.matchers.fixes), script.matchers.patched, findings, by_line)

    def inspect_foreign(self, path: str, data: bytes, config: Config) -> ScriptReport:
        """For a script in another language than Python."""
        from kregmod_codemods.build_scripts.foreign import first_search, is_accounted_for

        line = first_search(data, spelling_of(config))
        is_vouched_for = b"kregmod:" in data and spelling_of(config).is_telling(data.decode("latin-1"))
        if (line is None and not is_vouched_for) or is_accounted_for(path, data, config, self._neighbours):
            return _UNRELATED
        if line is None:
            return _VOUCHED_FOR
        cause = "this names entries, declarations or tables, and only Python scripts can be followed"
        return ScriptReport(0, 0, (SCRIPT_UNPATCHABLE.at(path, (line, 1), cause),), by_line=True)

    def patch(self, data: bytes, config: Config) -> bytes:
        from kregmod_codemods.build_scripts.transform import patch_script

        return patch_script(data, config)


def _unparsable(path: str, data: bytes, error: Exception) -> ScriptReport:
    if b"kregmod: skip" in data:
        return _VOUCHED_FOR
    code, cause = "unparsable", f"Python cannot parse this script: {getattr(error, 'msg', error)}"
    if data.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):
        code, cause = "unsupported-encoding", "the script is UTF-16 or UTF-32"
    elif _CONFLICT.search(data):
        code, cause = "conflict-markers", "the script holds an unresolved merge conflict"
    line = getattr(error, "lineno", 1) or 1
    return ScriptReport(0, 0, (message_for(code).at(path, (line, 1), cause),), by_line=True)
