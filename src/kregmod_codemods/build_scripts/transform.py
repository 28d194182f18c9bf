"""Carries out the analysis's fixes. Every byte outside the expressions that change stays as it was.

LibCST rewrites them, but for a lone string literal, which is all that most scripts have. That case is hand-made
since importing LibCST would add a sixth to `kregmod diff`.
"""

from __future__ import annotations

import re
import tokenize
from io import BytesIO

from kregmod.plugin import Config
from kregmod_codemods.build_scripts.matchers import Fix
from kregmod_codemods.build_scripts.modules import Module
from kregmod_codemods.build_scripts.script_text import ScriptText
from kregmod_codemods.build_scripts.spelling import Spelling, spelling_of

# `"BuildKernelCreateInfo<ONNX"` or `rb'<ONNX'`, without escapes
_LONE_LITERAL = re.compile(r""" [rRbBuU]{0,2} (?: " [^"\\\n]* " | ' [^'\\\n]* ' ) """, re.VERBOSE)


def patch_script(data: bytes, config: Config) -> bytes:
    spelling = spelling_of(config)
    script = Module("", data, spelling)
    encoding = tokenize.detect_encoding(BytesIO(data).readline)[0]
    text = ScriptText(data.decode(encoding))
    edits = []
    for fix in script.matchers.fixes:
        start, end = text.span(fix.node)
        edits.append((start, end, _fixed(fix, text, spelling).encode()))
    pieces = []
    done = 0
    for start, end, replacement in sorted(edits):
        if start < done:
            raise ValueError("one matcher lies inside another")
        pieces += [text.data[done:start], replacement]
        done = end
    pieces.append(text.data[done:])
    return b"".join(pieces).decode().encode(encoding)


def _fixed(fix: Fix, text: ScriptText, spelling: Spelling) -> str:
    written = text.written(fix.node)
    needs_only_its_twin = fix.kind == "alternative" and fix.additions == (fix.node,)
    if needs_only_its_twin and _LONE_LITERAL.fullmatch(written):
        return f"({written}, {spelling.new(written)})"
    from kregmod_codemods.build_scripts.rewriting import rewritten

    return rewritten(fix, text, spelling)
