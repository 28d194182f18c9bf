"""build-scripts for LibCST's own tool: `python -m libcst.tool codemod -x MODULE.AcceptInlinedClass PATHS`."""

from __future__ import annotations

import libcst as cst
from libcst.codemod import CodemodCommand

from kregmod.plugin import config_for
from kregmod_codemods.build_scripts import BuildScripts
from kregmod_codemods.build_scripts.transform import patch_script


class AcceptInlinedClass(CodemodCommand):
    DESCRIPTION = BuildScripts.summary

    def transform_module_impl(self, tree: cst.Module) -> cst.Module:
        config = config_for(self.context.filename or "script.py")
        for finding in BuildScripts().inspect("script.py", tree.bytes, config).findings:
            self.warn(f"{finding.line}:{finding.column}: {finding.cause}")
        patched = patch_script(tree.bytes, config)
        return tree if patched == tree.bytes else cst.parse_module(patched)
