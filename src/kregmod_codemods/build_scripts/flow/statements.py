"""Runs statements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from kregmod_codemods.build_scripts.flow import blocks, collections, expressions, functions, operators, variables
from kregmod_codemods.build_scripts.flow.machine import Arguments, Frame, Machine
from kregmod_codemods.build_scripts.flow.values import (
    NONE,
    PLAIN,
    STATE,
    Control,
    Kind,
    Value,
    details,
    from_text,
    has,
    one,
    only,
)


def execute(machine: Machine, statements: list[ast.stmt]) -> None:
    for statement in statements:
        if machine.frame.ended:
            return
        _RUNNERS.get(type(statement), _other)(machine, statement)


def _other(machine: Machine, node: ast.AST) -> None:
    """`match`, and whatever a later Python adds."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            machine.require_same(child, "this statement is not understood, and uses", machine.evaluate(child))
        elif isinstance(child, ast.stmt):
            machine.execute([child])
            machine.frame.ended = False
        else:
            _other(machine, child)


def _delete(machine: Machine, node: ast.Delete) -> None:
    for target in node.targets:
        if not isinstance(target, ast.Name):
            machine.effect(node)
            machine.evaluate(target)


def _expression(machine: Machine, node: ast.Expr) -> None:
    machine.evaluate(node.value)


def _set(machine: Machine, target: ast.expr, value: Value) -> None:
    if not machine.frame.module.is_skipped(target):
        value = variables.under_control(machine, value)
    variables.assign(machine, target, value)


def _assignment(machine: Machine, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is None:
        return
    value = machine.evaluate(node.value)
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        _set(machine, target, value)


def _update(machine: Machine, node: ast.AugAssign) -> None:
    old = machine.evaluate(node.target)
    added = machine.evaluate(node.value)
    lists = only(old, Kind.COLLECTION)
    if lists and not isinstance(node.target, ast.Subscript):
        for atom in lists:
            collections.method(machine, node, atom, "extend", Arguments((added,)))
        return
    value = operators.binary(machine, node, node.op, old, added)
    if has(value, Kind.LINE_NUMBER):  # it moves on to the next line, which becomes the current one
        value = one(Kind.LINE_NUMBER) if added == one(Kind.INTEGER, 1) else STATE
    elif machine.frame.control is Control.MENTION and not has(old, Kind.TAIL):
        value |= one(Kind.CHANGED, "a count of declarations and entries")
    _set(machine, node.target, value)


def _return(machine: Machine, node: ast.Return) -> None:
    frame = machine.frame
    value = machine.evaluate(node.value) if node.value else NONE
    if any(loop.over_lines for loop in frame.loops):
        machine.effect(node)
    frame.results.append((value, frame.control))
    frame.ended = True
    frame.jumps += 1


def _raise(machine: Machine, node: ast.Raise) -> None:
    """The message is a diagnostic, and may quote anything unless the script catches and uses it."""
    if isinstance(node.exc, ast.Call):
        for argument in node.exc.args:
            machine.store("raised", from_text(machine.evaluate(argument)))
    machine.effect(node, Control.MENTION)
    machine.frame.ended = True


def _assertion(machine: Machine, node: ast.Assert) -> None:
    frame = machine.frame
    outer = frame.control
    frame.control = variables.branches(machine, node.test, machine.evaluate(node.test))[1]
    machine.effect(node, Control.MENTION)
    frame.control = outer


def _with(machine: Machine, node: ast.With | ast.AsyncWith) -> None:
    for item in node.items:
        value = machine.evaluate(item.context_expr)
        if item.optional_vars:
            variables.assign(machine, item.optional_vars, value)
    machine.execute(node.body)


def _function(machine: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    value = functions.define(machine, node)
    for decorator in reversed(node.decorator_list):
        if isinstance(decorator, ast.Name):
            for own in details(machine.evaluate(decorator), Kind.FUNCTION):
                value |= only(functions.run(machine, decorator, own, Arguments((value,))), Kind.FUNCTION)
    variables.bind(machine, node.name, value)


def _class(machine: Machine, node: ast.ClassDef) -> None:
    outer = machine.frame
    machine.frame = Frame(outer.module, (node, *outer.scopes), outer.control)
    machine.execute(node.body)
    machine.frame = outer
    variables.bind(machine, node.name, one(Kind.CLASS, node))


def _import(machine: Machine, node: ast.Import) -> None:
    for alias in node.names:
        package = alias.name.partition(".")[0]
        variables.bind(machine, alias.asname or package, one(Kind.IMPORT, alias.name if alias.asname else package))


def _import_from(machine: Machine, node: ast.ImportFrom) -> None:
    for alias in node.names:
        dotted = f"{node.module}.{alias.name}" if node.module else alias.name
        variables.bind(machine, alias.asname or alias.name, expressions.imported(machine, dotted) or PLAIN)


def _outer_names(machine: Machine, node: ast.Global | ast.Nonlocal) -> None:
    machine.frame.outer_names.update(node.names)


_RUNNERS: dict[type, Callable[[Machine, Any], None]] = {
    ast.Expr: _expression,
    ast.Assign: _assignment,
    ast.AnnAssign: _assignment,
    ast.AugAssign: _update,
    ast.Delete: _delete,
    ast.Return: _return,
    ast.Raise: _raise,
    ast.Assert: _assertion,
    ast.With: _with,
    ast.AsyncWith: _with,
    ast.FunctionDef: _function,
    ast.AsyncFunctionDef: _function,
    ast.ClassDef: _class,
    ast.Import: _import,
    ast.ImportFrom: _import_from,
    ast.Global: _outer_names,
    ast.Nonlocal: _outer_names,
    ast.If: blocks.branch,
    ast.Try: blocks.attempt,
    ast.For: blocks.for_loop,
    ast.AsyncFor: blocks.for_loop,
    ast.While: blocks.while_loop,
    ast.Break: blocks.jump,
    ast.Continue: blocks.jump,
}
