"""A script as `ast` reads it, which loads far faster than LibCST, and the modules that it works with."""

from __future__ import annotations

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache
from importlib.util import decode_source
from typing import NamedTuple

from kregmod.plugin import ScriptFiles
from kregmod_codemods.build_scripts.constants import UNKNOWN
from kregmod_codemods.build_scripts.matchers import Matchers, find_matchers
from kregmod_codemods.build_scripts.script_text import ScriptText
from kregmod_codemods.build_scripts.spelling import SKIP, Spelling

UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Problem(NamedTuple):
    path: str
    position: tuple[int, int]
    cause: str


class Module:
    def __init__(self, path: str, data: bytes, spelling: Spelling) -> None:
        self.path = path
        self.data = data
        self._spelling = spelling
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the script's own invalid escapes are not ours to report
            self.tree = ast.parse(data)
        self.skipped: set[int] = set()
        self.is_left_out = False
        if b"kregmod:" in data:
            self._read_marks()
        self.shared_names: set[str] = set()  # assigned from an inner scope
        self.star_imports: list[str] = []
        self.enclosing_scopes: set[ast.AST] = {self.tree}  # those whose variables an inner scope may read
        self._read_scopes(self.tree, self.tree, data.splitlines())

    def _read_marks(self) -> None:
        first_code = 1
        for statement in self.tree.body:
            if not isinstance(statement, ast.Expr):
                first_code = statement.lineno
                break
        for number, line in enumerate(self.data.splitlines(), 1):
            mark = SKIP.search(line)
            if mark is None:
                continue
            if mark[1] or number < first_code:
                self.is_left_out = True
            self.skipped.add(number + 1 if line.lstrip().startswith(b"#") else number)

    def _read_scopes(self, node: ast.AST, scope: ast.AST, lines: list[bytes]) -> None:
        if isinstance(node, ast.Global | ast.Nonlocal):
            self.shared_names.update(node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.names[0].name == "*":
            self.star_imports.append(node.module)
        elif isinstance(node, _SCOPES):
            self.enclosing_scopes.add(scope)
            scope = node
            if b"lambda" in b"".join(lines[node.lineno - 1 : node.end_lineno]):
                self.enclosing_scopes.add(node)
        for block in _BLOCKS:
            for child in getattr(node, block, ()):
                self._read_scopes(child, scope, lines)

    @cached_property
    def matchers(self) -> Matchers:
        if self.is_left_out or not self._spelling.may_name_entries(self.data):
            return Matchers()
        return find_matchers(self, self._spelling)

    @cached_property
    def _text(self) -> ScriptText:
        return ScriptText(decode_source(self.data))

    def written(self, node: ast.expr) -> str:
        """The source of an expression. `ast.get_source_segment` would split the whole script each time."""
        return self._text.written(node)

    def is_skipped(self, node: ast.AST) -> bool:
        if self.is_left_out:
            return True
        if not self.skipped:
            return False
        first = getattr(node, "lineno", 0)
        last = getattr(node, "end_lineno", first) if isinstance(node, ast.expr) else first
        return not self.skipped.isdisjoint(range(first, last + 1))

    def problem(self, node: ast.AST, cause: str) -> Problem:
        return Problem(self.path, (getattr(node, "lineno", 1), getattr(node, "col_offset", 0) + 1), cause)


@lru_cache(maxsize=8)  # a patched script is analysed again, with the same importers
def _neighbour(path: str, data: bytes, spelling: Spelling) -> Module:
    return Module(path, data, spelling)


def _strings(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.Constant) and isinstance(node.value, bytes):
            yield node.value.decode("latin-1")


def _defined_name(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0])
    return str(getattr(statement, "name", ""))


class Program:
    """A script, the scripts that import it, and the modules to which they hand provider text."""

    def __init__(self, script: Module, spelling: Spelling, neighbours: ScriptFiles | None) -> None:
        self.script = script
        self.spelling = spelling
        self._neighbours = neighbours
        self._modules: dict[str, Module | None] = {script.path: script}
        self.size = len(script.data)  # of all the modules that were read
        self.entry_points = [script]
        self.unparsable: list[Problem] = []

    def concerns_providers(self) -> bool:
        """Whether a string names entries, declarations, tables or a provider file. If so, it adds the importers."""
        holders = []  # the names of the statements that only name a provider file
        for statement in self.script.tree.body:
            for text in _strings(statement):
                if self.spelling.is_telling(text):
                    self._add_importers([""])
                    return True
                if self.is_provider(UNKNOWN + text):
                    holders.append(_defined_name(statement))
        if holders:
            self._add_importers(holders)
        return bool(holders)

    def _add_importers(self, names: list[str]) -> None:
        """Adds those that hold one of these names."""
        if self._neighbours is None:
            return
        for path in self._neighbours.importers(self.script.path):
            data = self._neighbours.read(path)
            if not any(name.encode() in data for name in names):
                continue
            importer = self._load(path)
            if importer is None:
                self.unparsable.append(Problem(path, (1, 1), f"this imports {self.script.path} and cannot be parsed"))
            else:
                self.entry_points.append(importer)

    def _load(self, path: str) -> Module | None:
        if path not in self._modules and self._neighbours:
            try:
                data = self._neighbours.read(path)
                self.size += len(data)
                self._modules[path] = _neighbour(path, data, self.spelling)
            except (*UNPARSABLE, OSError):
                self._modules[path] = None
        return self._modules.get(path)

    def module(self, name: str, importer: Module, load: bool) -> Module | None:
        """The module of this name beside the importer, else the only one in the tree."""
        paths = self._neighbours.modules_named(name) if self._neighbours else []
        beside = posixpath.join(posixpath.dirname(importer.path), name + ".py")
        if beside in paths:
            paths = [beside]
        if len(paths) != 1:
            return None
        return self._load(paths[0]) if load else self._modules.get(paths[0])

    def is_provider(self, path: str) -> bool:
        """Whether a path, or a word of a command, that may be known in part names a file with a table."""
        if self._neighbours is None or "." not in path:
            return False
        for word in path.split():
            name = re.split(r"[/\\]", word)[-1]
            ending = re.split(f"[*{UNKNOWN}]", name)[-1]
            if self._neighbours.is_provider(ending, whole=ending == name):
                return True
        return False
