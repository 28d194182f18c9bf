"""build-scripts for LibCST's own tool: `python -m libcst.tool codemod -x MODULE.AcceptInlinedClass PATHS`."""

from __future__ import annotations

from pathlib import Path

import libcst as cst
from libcst.codemod import CodemodCommand

from kregmod.workspace.settings import config_file, load_config
from kregmod.workspace.tree import find_root
from kregmod_codemods.build_scripts import BuildScripts
from kregmod_codemods.build_scripts.transform import patch_script


class AcceptInlinedClass(CodemodCommand):
    DESCRIPTION = BuildScripts.summary

    def transform_module_impl(self, tree: cst.Module) -> cst.Module:
        config = load_config(config_file(find_root(Path(self.context.filename or "script.py").resolve().parent)))
        for finding in BuildScripts().inspect("script.py", tree.bytes, config).findings:
            self.warn(f"{finding.line}:{finding.column}: {finding.cause}")
        patched = patch_script(tree.bytes, config)
        return tree if patched == tree.bytes else cst.parse_module(patched)
