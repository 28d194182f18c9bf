"""build-scripts: teaches the Python scripts that read provider files to accept both spellings of an entry."""

from __future__ import annotations

import re
from collections.abc import Iterable

from kregmod.codemod import ScriptCodemod, ScriptReport
from kregmod.config import Config
from kregmod.cpp.text import UTF16_MARKS, conflict_marker
from kregmod.messages import READING
from kregmod_codemods.build_scripts.messages import SCRIPT_UNPATCHABLE
from kregmod_codemods.build_scripts.spelling import first_words, macro_heads


class BuildScripts(ScriptCodemod):
    name = "build-scripts"
    summary = "Makes the Python scripts that read provider files accept both spellings of an entry."
    before = 'if line.startswith("BuildKernelCreateInfo<ONNX"):\n    count += 1\n'
    after = 'if line.startswith(("BuildKernelCreateInfo<ONNX", "BuildKernelCreateInfo<class ONNX")):\n    count += 1\n'
    messages = (SCRIPT_UNPATCHABLE,)
    order = 40

    def needles(self, config: Config) -> Iterable[bytes]:
        return (*_entry_starts(config), *(head.encode() for head in macro_heads(config)))

    def inspect(self, path: str, data: bytes, config: Config) -> ScriptReport:
        if not _may_match(data, config):
            return ScriptReport(0, 0, ())
        from kregmod_codemods.build_scripts.analysis import analyse

        try:
            analysis = analyse(data, config)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            if b"kregmod: skip" in data or not _names_entries(
                re.sub(rb"(?m)^[ \t]*#.*|[ \t]# [^\"\n]*$", b"", data), config
            ):
                return ScriptReport(0, 0, ())
            code, cause = "unparsable", f"Python cannot parse this script: {getattr(error, 'msg', error)}"
            if data.startswith(UTF16_MARKS):
                code, cause = "unsupported-encoding", "the script is UTF-16 or UTF-32"
            elif conflict_marker(data) is not None:
                code, cause = "conflict-markers", "the script holds an unresolved merge conflict"
            return ScriptReport(0, 0, (READING[code].at(path, (getattr(error, "lineno", 1) or 1, 1), cause),))
        findings = tuple(SCRIPT_UNPATCHABLE.at(path, position, cause) for position, cause in analysis.problems)
        shared = tuple(
            (name, SCRIPT_UNPATCHABLE.at(path, position, f"`{name}` holds the old spelling and may be used"))
            for name, position in analysis.exported.items()
        )
        return ScriptReport(len(analysis.fixes), analysis.patched, findings, shared)

    def patch(self, data: bytes, config: Config) -> bytes:
        # Importing LibCST takes longer than a whole `kregmod check`, so it waits until a script needs it.
        from kregmod_codemods.build_scripts.transform import patch_script

        return patch_script(data, config)


def _entry_starts(config: Config) -> list[bytes]:
    return [config.entry_template.encode(), *(f"<{word}".encode() for word in first_words(macro_heads(config)))]


def _names_entries(data: bytes, config: Config) -> bool:
    return b"\0" in data or any(start in data for start in _entry_starts(config))


def _may_match(data: bytes, config: Config) -> bool:
    """A script that names only the class-name macros matters if a string in it has `class` or `<` too."""
    return _names_entries(data, config) or re.search(rb"""["'][^"'\n]*(?:\bclass\b|<\\)""", data) is not None
