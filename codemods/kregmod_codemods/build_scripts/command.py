"""build-scripts for LibCST's own tool: `python -m libcst.tool codemod -x MODULE.AcceptInlinedClass PATHS`."""

from pathlib import Path

import libcst as cst
from libcst.codemod import CodemodCommand

from kregmod.workspace.tree import config_for
from kregmod_codemods.build_scripts import BuildScripts


class AcceptInlinedClass(CodemodCommand):
    DESCRIPTION = BuildScripts.summary

    def transform_module_impl(self, tree: cst.Module) -> cst.Module:
        path = Path(self.context.filename or "script.py").as_posix()
        codemod, config = BuildScripts(), config_for(path)
        for finding in codemod.inspect(path, tree.bytes, config).findings:
            self.warn(f"{finding.line}:{finding.column}: {finding.cause}")
        patched = codemod.patch(tree.bytes, config)
        return tree if patched == tree.bytes else cst.parse_module(patched)
