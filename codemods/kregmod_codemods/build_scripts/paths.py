"""The files and folders that a script names, as patterns in which `*` stands for what only a run would tell."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator

from kregmod.workspace.tree import CPP_FILES
from kregmod_codemods.build_scripts.constants import name_of, text_of
from kregmod_codemods.build_scripts.script import PythonScript
from kregmod_codemods.build_scripts.searches import is_prose

_JOINING = ("Path", "PurePath", "join", "joinpath", "glob", "iglob", "rglob", "walk", "listdir", "scandir")
_PLACEHOLDER = re.compile(r"\$?\{\w*\}|\$\w+|%s|%\w+%")
_UNKNOWN_START = re.compile(r"^(?:[*.]*/)+")
_LONGEST_PATH = 1000


class Paths:
    def __init__(self, script: PythonScript) -> None:
        self._script = script
        self._known: dict[ast.AST, str] = {}

    def of(self, node: ast.AST) -> str:
        """The path that an expression builds."""
        if node not in self._known:
            self._known[node] = "*"  # for a constant that is made of itself
            pieces = self._pieces(node)
            if pieces is None:
                path = text_of(node) or "*"
            else:
                path = "".join(piece if isinstance(piece, str) else self.of(piece) for piece in pieces)
            self._known[node] = path[:_LONGEST_PATH]
        return self._known[node]

    def _pieces(self, node: ast.AST) -> list[ast.expr | str] | None:
        """What a path is put together from; None for a literal, or for something unknown."""
        constants = self._script.constants.values
        match node:
            case ast.Name(id=name, ctx=ast.Load()) if name in constants:
                return [constants[name]]
            case ast.JoinedStr(values=values):
                return [*values]
            case ast.FormattedValue(value=value):
                return [value]
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return [left, right]
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return [left, "/", right]
            case ast.Call(func=function, args=arguments) if name_of(function) in _JOINING:
                return _joined(function, arguments)
        return None

    def named(self) -> list[str]:
        """Only whole paths count: `ROOT / "gpu" / "provider.cc"` does not name all that is in `gpu`."""
        script = self._script
        pieces: set[object] = set()
        nodes = [node for node in script.nodes if isinstance(node, ast.expr) and self.of(node) != "*"]
        for node in nodes:
            pieces.update(self._pieces(node) or ())
        paths = []
        for node in nodes:
            if node not in pieces and not self._is_only_mentioned(node):
                paths += self.of(node).split() if self._is_command(node) else [self.of(node)]
        return as_patterns(paths)

    def _is_only_mentioned(self, node: ast.AST) -> bool:
        call = self._script.method_called_on(node)
        if call and name_of(call.func) in ("exists", "is_dir", "is_file"):
            return True
        is_compared = isinstance(self._script.parents[node], ast.Compare) and self.of(node).isidentifier()
        return is_compared or is_prose(self._script, node)

    def _is_command(self, node: ast.AST) -> bool:
        return any(word.endswith(CPP_FILES) for word in self.of(node).split())


def _joined(function: ast.expr, arguments: list[ast.expr]) -> list[ast.expr | str]:
    pieces: list[ast.expr | str] = []
    if isinstance(function, ast.Attribute) and function.attr != "join":
        pieces += [function.value, "/"]
    if name_of(function) == "rglob":
        pieces.append("*")
    for argument in arguments:
        pieces += [argument, "/"]
    return pieces


def as_patterns(paths: Iterable[str]) -> list[str]:
    """A bare word stays one. It may be a folder, but it does not show that the script reads nothing else."""
    patterns = set()
    for path in set(paths):
        path = _PLACEHOLDER.sub("*", path).replace("\\", "/")
        if re.fullmatch(r"(?:\*/)*\./[*/]*(?:\.\w+/?)?", path):  # a search of the whole tree
            patterns.add("*")
        name = _UNKNOWN_START.sub("", posixpath.normpath(path))
        if re.search(r"\w", posixpath.splitext(name)[0]) and not name.startswith("."):
            is_folder = name.isidentifier() and "/" in path
            patterns.add(re.sub(r"^_(?=.*\.)", "*_", name) + ("/" if is_folder else ""))
    return sorted(patterns)


def widened(patterns: Iterable[str]) -> Iterator[str]:
    """For a script that is not known: a `*` may stand for any number of folders, or none."""
    for pattern in patterns:
        yield re.sub(r"\*[*/]*\*", "*", pattern)


def filled_in(patterns: list[str]) -> Iterator[str]:
    """For a known script: its sources, where a `*`, as in `{ep}/{ep}_kernels.cc`, is a word that it quotes."""
    words = [pattern for pattern in patterns if pattern.isidentifier()]
    for pattern in patterns:
        if pattern.endswith(CPP_FILES):
            yield from {pattern.replace("*", word) for word in words} if "*" in pattern else [pattern]
