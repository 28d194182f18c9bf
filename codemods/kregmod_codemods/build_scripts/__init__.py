"""build-scripts: teaches the Python scripts that read provider files to accept both spellings of an entry."""

from __future__ import annotations

from collections.abc import Iterable

from kregmod.engine.codemod import ScriptCodemod, ScriptFiles
from kregmod.engine.script import ScriptReport
from kregmod.messages import Tally
from kregmod.messages.engine import SCRIPT_UNCHECKED, SCRIPT_UNPATCHABLE
from kregmod.workspace.settings import Config
from kregmod_codemods.build_scripts.inspection import inspect_other_language, inspect_python
from kregmod_codemods.build_scripts.text import Spelling


class BuildScripts(ScriptCodemod):
    name = "build-scripts"
    summary = "Makes the Python scripts that read provider files accept both spellings of an entry."
    before = 'if line.startswith("BuildKernelCreateInfo<ONNX"):\n    count += 1\n'
    after = 'if line.startswith(("BuildKernelCreateInfo<ONNX", "BuildKernelCreateInfo<class ONNX")):\n    count += 1\n'
    messages = (SCRIPT_UNPATCHABLE, SCRIPT_UNCHECKED)
    tallies = (Tally("matchers_patched", "matcher", "matchers", "patched"),)
    order = 70

    def __init__(self, files: ScriptFiles | None = None) -> None:
        self._files = files

    def among(self, files: ScriptFiles) -> BuildScripts:
        """The codemod for one tree, in which it knows the provider files and who imports a script."""
        return BuildScripts(files)

    def needles(self, config: Config) -> Iterable[bytes]:
        return [word.encode() for word in Spelling(config).words]

    def inspect(self, path: str, data: bytes, config: Config) -> ScriptReport:
        return inspect_python(path, data, config, self._files)

    def inspect_foreign(self, path: str, data: bytes, config: Config) -> ScriptReport:
        return inspect_other_language(path, data, config, self._files)

    def patch(self, data: bytes, config: Config) -> bytes:
        from kregmod_codemods.build_scripts.matchers import PythonScript  # LibCST is slow to load

        return PythonScript(data, Spelling(config)).patched()
