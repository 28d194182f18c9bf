"""Runs branches and loops, and keeps track of the lines for which their code runs."""

from __future__ import annotations

import ast

from kregmod_codemods.build_scripts.flow import collections, variables
from kregmod_codemods.build_scripts.flow.machine import Loop, Machine
from kregmod_codemods.build_scripts.flow.values import MARKS, NONE, NOTHING, Control, Kind, Value, has, one, without

_MOST_ROUNDS = 8


def branch(machine: Machine, node: ast.If) -> None:
    frame = machine.frame
    held, failed = variables.branches(machine, node.test, machine.evaluate(node.test))
    choices = [(node.body, held), (node.orelse, failed)]
    tested, negated = node.test, False
    if isinstance(tested, ast.UnaryOp) and isinstance(tested.op, ast.Not):
        tested, negated = tested.operand, True
    is_local = isinstance(tested, ast.Name) and tested.id not in frame.module.shared_names
    if is_local and frame.variables.get(ast.unparse(tested)) == NONE:
        del choices[1 if negated else 0]
    _alternatives(machine, choices)


def _alternatives(machine: Machine, choices: list[tuple[list[ast.stmt], Control]]) -> None:
    frame = machine.frame
    outer, before, jumps = frame.control, frame.variables, frame.jumps
    after: dict[str, Value] | None = None
    controls = []
    for statements, control in choices:
        frame.variables, frame.control, frame.ended = dict(before), control, False
        machine.execute(statements)
        if not frame.ended:
            controls.append(frame.control)
            after = frame.variables if after is None else variables.merged(after, frame.variables)
    frame.ended = after is None
    frame.variables = before if after is None else after
    frame.control = outer if frame.jumps == jumps else max(controls, default=outer)


def attempt(machine: Machine, node: ast.Try) -> None:
    frame = machine.frame
    outer, before = frame.control, dict(frame.variables)
    machine.execute(node.body + node.orelse)
    ended = frame.ended
    reached = variables.merged(before, frame.variables)
    after = frame.variables
    for handler in node.handlers:
        frame.variables, frame.control, frame.ended = dict(reached), outer, False
        if handler.name:
            variables.bind(machine, handler.name, one(Kind.PLAIN) | machine.load("raised"))
        machine.execute(handler.body)
        after = variables.merged(after, frame.variables)
        ended = ended and frame.ended
    frame.variables, frame.control, frame.ended = after, outer, False
    machine.execute(node.finalbody)
    frame.ended = frame.ended or ended


def for_loop(machine: Machine, node: ast.For | ast.AsyncFor) -> None:
    found = collections.items(machine, node.iter, machine.evaluate(node.iter))
    over_lines = has(found, Kind.PER_LINE)
    control = collections.control_of(machine, node, found)
    if over_lines and has(found, Kind.UNORDERED):
        control = Control.SOME_LINES
    item = without(found, *MARKS) if over_lines else without(found, *MARKS, Kind.TEST)
    _repeat(machine, node, Loop(has(found, *MARKS)), control, item)


def while_loop(machine: Machine, node: ast.While) -> None:
    frame = machine.frame
    index = _line_index(machine, node.test)
    if index is None or frame.control is Control.ENTRY:
        _repeat(machine, node, Loop(False, frame.control is Control.ENTRY), frame.control, NOTHING)
        return
    if frame.variables.get(index) != one(Kind.INTEGER, 0):
        machine.report(node.test, "this starts at a line that the migration may shift")
    variables.bind(machine, index, one(Kind.LINE_NUMBER))
    _repeat(machine, node, Loop(True), max(frame.control, Control.LINE), NOTHING)


def _line_index(machine: Machine, test: ast.expr) -> str | None:
    """The variable of `while index < len(lines)`."""
    if not (isinstance(test, ast.Compare) and isinstance(test.left, ast.Name) and isinstance(test.ops[0], ast.Lt)):
        return None
    return test.left.id if has(machine.evaluate(test.comparators[0]), Kind.LINE_COUNT) else None


def _repeat(
    machine: Machine, node: ast.For | ast.AsyncFor | ast.While, loop: Loop, control: Control, item: Value
) -> None:
    """Runs the body until the variables hold nothing new."""
    frame = machine.frame
    outer = frame.control
    start = frame.variables
    frame.loops.append(loop)
    for _ in range(_MOST_ROUNDS):
        frame.variables, frame.control, frame.ended = dict(start), control, False
        if isinstance(node, ast.While):
            held, failed = variables.branches(machine, node.test, machine.evaluate(node.test))
            if max(held, failed) > control:
                machine.report(node.test, "this loop ends at a line that the migration may move")
        else:
            variables.assign(machine, node.target, item)
        machine.execute(node.body)
        reached = _next_round(machine, loop, start)
        if reached == start:
            break
        start = reached
    else:
        machine.report(node, "this loop is too intricate to follow")
    frame.loops.pop()
    frame.variables, frame.control, frame.ended = start, outer, False
    machine.execute(node.orelse)
    frame.ended = False


def _next_round(machine: Machine, loop: Loop, start: dict[str, Value]) -> dict[str, Value]:
    reached = dict(start)
    for ending in [machine.frame.variables, *loop.exits]:
        for name, value in ending.items():
            old = reached.get(name, NOTHING)
            if value is old:
                continue
            fresh = value - old
            if loop.over_lines:
                fresh = variables.outlived(fresh)
                if has(fresh, Kind.LINE_NUMBER):  # a later line is now the current one
                    fresh = without(fresh, Kind.LINE_NUMBER) | one(Kind.LINE_NUMBER)
            if name in start and len(old) > 1:
                fresh = machine.blurred(fresh)
            reached[name] = old | fresh
    loop.exits.clear()
    return reached


def jump(machine: Machine, node: ast.Break | ast.Continue) -> None:
    frame = machine.frame
    if not frame.loops:
        return
    if isinstance(node, ast.Break) and frame.loops[-1].over_lines:
        machine.effect(node)
    frame.loops[-1].exits.append(dict(frame.variables))
    frame.ended = True
    frame.jumps += 1
