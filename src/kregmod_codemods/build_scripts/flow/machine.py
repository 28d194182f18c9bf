"""The state of the analysis: variables, the items of collections, and the problems found."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from kregmod_codemods.build_scripts.flow.values import (
    FROM_TEXT,
    MARKS,
    NOTHING,
    PLAIN,
    Atom,
    Control,
    Kind,
    Value,
    describe,
    has,
    one,
    union,
)
from kregmod_codemods.build_scripts.modules import Module, Problem, Program

_PASSES_WITH_NEW_CONSTANTS = 3  # after these, constants that keep growing count as unknown
_CONTAINERS = (Kind.COLLECTION, Kind.MAPPING, Kind.TUPLE)
_CHANGING = FROM_TEXT.union(MARKS)
_OFTEN = {
    Control.MENTION: "this runs for declarations as well as entries, and the migration removes the declarations",
    Control.LINE: "this runs for lines other than entries, which the migration adds, moves and removes",
}


class Function(NamedTuple):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    module: Module
    scopes: tuple[ast.AST, ...]  # those around it, innermost first
    is_method: bool = False


class Arguments(NamedTuple):
    positional: tuple[Value, ...] = ()
    named: tuple[tuple[str | None, Value], ...] = ()

    @property
    def everything(self) -> Value:
        return union([*self.positional, *dict(self.named).values()])

    def at(self, index: int) -> Value:
        return self.positional[index] if index < len(self.positional) else NOTHING


@dataclass
class Frame:
    """One run of a function, a class body or a module."""

    module: Module
    scopes: tuple[ast.AST, ...]
    control: Control = Control.ALWAYS
    call: ast.AST | None = None
    variables: dict[str, Value] = field(default_factory=dict)
    outer_names: set[str] = field(default_factory=set)  # declared `global` or `nonlocal`
    results: list[tuple[Value, Control]] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    consulted: set[Hashable] = field(default_factory=set)  # asked whether a kernel was seen before
    ended: bool = False  # by `return`, `continue` and the like
    jumps: int = 0


@dataclass
class Loop:
    over_lines: bool
    continues_entry: bool = False  # a `while` that gathers the lines of one entry
    exits: list[dict[str, Value]] = field(default_factory=list)


class Machine:
    """Cells outlive a frame and only ever grow, so the program is run again until none does."""

    def __init__(self, program: Program, origins: dict[Hashable, Kind]) -> None:
        self.program = program
        self.spelling = program.spelling
        self.origins = origins  # the inputs that turned out to be provider text
        self.cells: dict[Hashable, Value] = {}
        self.running: list[Function] = []
        self.functions: dict[Function, None] = {}
        self.frame = Frame(program.script, ())
        self.takes_sentinel = False  # whether a test for entries finds the sentinel too
        self.passes = 0
        self.start_pass()

    def start_pass(self) -> None:
        self.passes += 1
        self.stale = False  # whether a cell grew after it was read
        self.read: set[Hashable] = set()
        self.problems: dict[tuple[str, int], Problem] = {}
        self.copied_entries: list[tuple[Module, ast.AST]] = []
        self.copies_lines = False
        self.answers: dict[Hashable, Value] = {}
        self.called: Counter[Function] = Counter()
        self.started: set[Module] = set()

    def evaluate(self, node: ast.expr) -> Value:
        raise NotImplementedError

    def execute(self, body: list[ast.stmt]) -> None:
        raise NotImplementedError

    def start(self, module: Module) -> None:
        """Runs a module's own statements, once in a pass."""
        if module in self.started:
            return
        self.started.add(module)
        outer = self.frame
        self.frame = Frame(module, (module.tree,))
        self.execute(module.tree.body)
        self.frame = outer

    def load(self, cell: Hashable) -> Value:
        self.read.add(cell)
        return self.cells.get(cell, NOTHING)

    def store(self, cell: Hashable, value: Value) -> None:
        old = self.cells.get(cell, NOTHING)
        if self.passes > _PASSES_WITH_NEW_CONSTANTS:
            value = self.blurred(value - old)
        if not value <= old:
            self.cells[cell] = old | value
            self.stale = self.stale or cell in self.read

    def blurred(self, value: Value) -> Value:
        """The value without the constants that say nothing about provider text."""
        kept = set()
        for atom in value:
            idle_string = atom.kind is Kind.STRING and not self.spelling.is_telling(atom.detail)
            kept.add(Atom(Kind.PLAIN) if idle_string or atom.kind is Kind.INTEGER else atom)
        return frozenset(kept)

    def collection(self, node: ast.AST, items: Value, role: str = "", kind: Kind = Kind.COLLECTION) -> Value:
        cell = (node, self.frame.call, role)
        self.store(cell, items)
        return one(kind, cell)

    def contents(self, value: Value) -> Value:
        """The value with all that it holds, at any depth."""
        if not has(value, *_CONTAINERS):
            return value
        found = set(value)
        pending = list(value)
        while pending:
            atom = pending.pop()
            inner = NOTHING
            if atom.kind in (Kind.COLLECTION, Kind.MAPPING):
                inner = self.load(atom.detail)
            if atom.kind is Kind.MAPPING:
                inner |= self.load((atom.detail, "keys"))
            elif atom.kind is Kind.TUPLE:
                inner = union(list(atom.detail))
            pending.extend(inner - found)
            found.update(inner)
        return frozenset(found)

    def changing(self, value: Value) -> list[Atom]:
        """What a migration may change in the value, the most telling first."""
        found = []
        for atom in self.contents(value):
            if atom.kind in _CHANGING:
                found.append(atom)
        return sorted(found, key=lambda atom: (-atom.kind, describe(atom)))

    def is_telling(self, value: Value) -> bool:
        """Whether it holds a string that names entries, declarations or tables."""
        for atom in self.contents(value):
            if atom.kind in (Kind.STRING, Kind.REGEX) and self.spelling.is_telling(atom.detail):
                return True
        return False

    def report(self, node: ast.AST, cause: str, module: Module | None = None) -> Value:
        """Gives a plain value, so that one fault is reported once."""
        module = module or self.frame.module
        if not module.is_skipped(node):
            problem = module.problem(node, cause)
            self.problems.setdefault((problem.path, problem.position[0]), problem)
        return PLAIN

    def refuse(self, node: ast.AST, action: str, atom: Atom) -> Value:
        return self.report(node, f"{action} {describe(atom)}")

    def require_same(self, node: ast.AST, action: str, value: Value) -> None:
        changing = self.changing(value)
        if changing:
            self.refuse(node, action, changing[0])

    def effect(self, node: ast.AST, at_most: Control = Control.ENTRY) -> None:
        """Something that shows outside the script must happen as often as it did."""
        if self.frame.control > at_most:
            self.report(node, _OFTEN[min(self.frame.control, Control.LINE)])
