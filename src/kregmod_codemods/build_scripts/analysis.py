"""Runs a script, and those that import it, on what its values may be instead of on real text."""

from __future__ import annotations

import ast
from collections.abc import Hashable

from kregmod_codemods.build_scripts.flow import expressions, functions, output, statements
from kregmod_codemods.build_scripts.flow.machine import Frame, Machine
from kregmod_codemods.build_scripts.flow.values import Kind, Value
from kregmod_codemods.build_scripts.modules import Problem, Program

_MOST_PASSES = 20
# Calls can multiply without bound. Past this budget a script is reported, so that time stays linear in its size.
_FREE_STEPS = 50_000
_STEPS_PER_BYTE = 2


class _Interpreter(Machine):
    steps = 0

    def evaluate(self, node: ast.expr) -> Value:
        self.steps += 1
        if self.steps > self.program.size * _STEPS_PER_BYTE + _FREE_STEPS:
            raise ValueError("the analysis takes too long")
        return expressions.evaluate(self, node)

    def execute(self, body: list[ast.stmt]) -> None:
        statements.execute(self, body)


def problems_of(program: Program) -> list[Problem]:
    """Every use of provider text that is not known to give the same result after a migration."""
    origins: dict[Hashable, Kind] = {}
    machine = _Interpreter(program, origins)
    for _ in range(_MOST_PASSES):
        known = len(origins)
        _run(machine)
        if len(origins) > known:  # what was learnt of these inputs as plain values no longer holds
            machine = _Interpreter(program, origins)
        elif machine.stale:
            machine.start_pass()
        else:
            output.check_copies(machine)
            return sorted({*program.script.matchers.problems, *machine.problems.values()})
    return [Problem(program.script.path, (1, 1), "this script is too intricate to follow")]


def _run(machine: Machine) -> None:
    for module in machine.program.entry_points:
        machine.start(module)
    # Any function that nothing called may be called from outside. Callers tend to come last in a file.
    while True:
        waiting = [function for function in machine.functions if function not in machine.called]
        if not waiting:
            return
        for function in reversed(waiting):
            if function not in machine.called:
                machine.frame = Frame(function.module, function.scopes)
                functions.run(machine, function.node, function, None)
