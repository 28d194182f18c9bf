"""How ONNX Runtime's line-based registration reader would fare with each entry. The script is not run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

from kregmod.audit import messages
from kregmod.audit.observation import Observation, about
from kregmod.cpp.text import Text
from kregmod.engine.scripts import Script, find_scripts
from kregmod.kernels.index import Provider, Registration
from kregmod.messages import Message
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree

_LINE_ENDS = (b");", b")>", b")>,", b")>,};", b")>};")  # where the reader takes an entry to end
_MOST_TYPES = 2
_SOURCE_NAME = re.compile(r"""[\w/{}%.*-]+\.(?:cc|cpp)(?=['"])""")
_QUOTED_WORD = re.compile(r"""(?<=['"])\w+(?=['"])""")
_PLACEHOLDER = re.compile(r"(\{\w*\}|%s|\*)")


class Readers:
    """The tree's reduced-build scripts, and the files that each reads."""

    def __init__(self, tree: Tree) -> None:
        name = tree.config.registration_reader
        is_configured = tree.config.script_inputs != Config().script_inputs
        self._scripts: list[Script] = []
        self._named: dict[str, re.Pattern[str] | None] = {}
        for script in find_scripts(tree, ()):
            if name and matches(script.path, [name]):
                self._scripts.append(script)
                self._named[script.path] = None if is_configured else _named_files(script.data)

    def of(self, path: str) -> Script | None:
        for script in self._scripts:
            named = self._named[script.path]
            if named:
                if named.search(f"/{path}"):
                    return script
            # One that names no source file at all is given its files by someone else, so it may read any.
            elif script.names(path) or (script.inputs is None and b".cc" not in script.data):
                return script
        return None


def _named_files(script: bytes) -> re.Pattern[str] | None:
    """Matches the sources that a script names. In `{ep}/{ep}_kernels.cc`, any word that it quotes may stand."""
    try:
        with warnings.catch_warnings(action="ignore"):
            code = ast.unparse(ast.parse(script))  # without comments
    except (SyntaxError, ValueError, RecursionError):
        return None
    words = sorted(set(_QUOTED_WORD.findall(code)))
    any_word = f"(?:{'|'.join(words)})"
    patterns = []
    for name in _SOURCE_NAME.findall(code):
        name = re.sub(r"^(?:\{\w*\}|\.*)/|^(?:\.\./)+", "", name)  # the root of the tree
        pattern = "/"
        for index, part in enumerate(_PLACEHOLDER.split(name)):
            if index % 2 == 0:
                pattern += re.escape(part)
            else:
                pattern += ".*" if part == "*" else any_word
        patterns.append(pattern + "$")
    return re.compile("|".join(patterns)) if patterns else None


def reader_problems(provider: Provider, reader: Script) -> Iterator[Observation]:
    for item in provider.registrations:
        problem = _problem(provider.source.text, provider.source.template, item, reader)
        if problem:
            message, words = problem
            yield about(message, item.path, item.position, f"{reader.path} {words}", item.signature)


def _problem(text: Text, template: bytes, item: Registration, reader: Script) -> tuple[Message, str] | None:
    entry, macro = item.entry, item.kernel.macro
    if entry.wrapper or entry.alias:
        return messages.READER_BLIND, f"cannot see entries behind {'wrapper' if entry.wrapper else 'alias'} macros"
    opening = b"%b<%b%b" % (template, b"class " if entry.keyword else b"", macro)
    if not (text.starts_line(entry.start) and text.data.startswith(opening, entry.start)):
        return messages.READER_BLIND, "cannot see entries that do not start a line in the usual spelling"
    if entry.keyword and reader.report.patches:
        return messages.READER_BLIND, "has not been patched, and cannot see inlined entries"
    rest = text.data[entry.end : text.line_end(entry.end)].rstrip()
    if not (b")>" + rest).endswith(_LINE_ENDS) or rest.strip(b",};") or text.comments_in(entry.start, entry.end):
        return messages.READER_MISREADS, "misreads entries with a comment or more code on their line"
    if len(item.signature.types) > _MOST_TYPES and macro not in reader.data:
        return messages.READER_BLIND, f"does not know {macro.decode()}"
    return None
