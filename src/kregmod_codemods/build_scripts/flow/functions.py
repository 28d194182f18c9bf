"""Runs the script's own functions, classes and imports."""

from __future__ import annotations

import ast

from kregmod_codemods.build_scripts.flow import variables
from kregmod_codemods.build_scripts.flow.machine import Arguments, Frame, Function, Machine
from kregmod_codemods.build_scripts.flow.values import (
    ENTRY_TEST,
    NONE,
    NOTHING,
    PLAIN,
    STATE,
    Control,
    Kind,
    Value,
    details,
    from_text,
    one,
    union,
    without,
)

_DISTINCT_CALLS = 8
_FALSE = NONE | one(Kind.INTEGER, 0) | one(Kind.STRING, "")


def define(machine: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Value:
    frame = machine.frame
    in_class = isinstance(frame.scopes[0], ast.ClassDef)
    static = not isinstance(node, ast.Lambda) and "staticmethod" in map(ast.unparse, node.decorator_list)
    function = Function(node, frame.module, frame.scopes[1:] if in_class else frame.scopes, in_class and not static)
    machine.functions[function] = None
    return one(Kind.FUNCTION, function)


def run(machine: Machine, node: ast.AST, function: Function, arguments: Arguments | None) -> Value:
    """Without arguments it is called from outside, with anything."""
    outer = machine.frame
    if arguments and machine.called[function] > _DISTINCT_CALLS and _are_idle(machine, arguments):
        named = tuple((name, PLAIN) for name, _ in arguments.named)
        arguments = Arguments((PLAIN,) * len(arguments.positional), named)
    key = (function, arguments, outer.control)
    if key in machine.answers:
        return machine.answers[key]
    if machine.running.count(function) > 1:
        machine.require_same(node, "this recursion is given", arguments.everything if arguments else NOTHING)
        return PLAIN
    machine.called[function] += 1
    machine.running.append(function)
    frame = Frame(function.module, (function.node, *function.scopes), outer.control, node)
    machine.frame = frame
    _bind_parameters(machine, function, arguments)
    if isinstance(function.node, ast.Lambda):
        frame.results.append((machine.evaluate(function.node.body), outer.control))
    else:
        machine.execute(function.node.body)
    machine.frame = outer
    machine.running.pop()
    machine.answers[key] = _result(machine, frame)
    return machine.answers[key]


def _are_idle(machine: Machine, arguments: Arguments) -> bool:
    """Whether the arguments have no bearing on provider text, so that one call may stand for all such calls."""
    given = arguments.everything
    if without(given, Kind.PLAIN, Kind.NONE, Kind.STRING, Kind.INTEGER) or machine.is_telling(given):
        return False
    return not any(map(machine.program.is_provider, details(given, Kind.STRING)))


def _result(machine: Machine, frame: Frame) -> Value:
    results = []
    chosen_by_line = False
    for value, control in frame.results:
        if control is Control.ENTRY and machine.frame.control >= Control.LINE:
            chosen_by_line = True
            results.append(value | (ENTRY_TEST if not value <= _FALSE else STATE))
        elif control > Control.ENTRY and not value <= _FALSE and (chosen_by_line or control != machine.frame.control):
            results.append(value | STATE)
        else:
            results.append(value)
    for value, control in frame.results:
        true_for_other_lines = control >= Control.LINE and not value <= _FALSE and not from_text(value)
        if chosen_by_line and true_for_other_lines:
            results.append(STATE)
    return union(results) or NONE


def _defaults(signature: ast.arguments) -> dict[ast.arg, ast.expr]:
    positional = [*signature.posonlyargs, *signature.args]
    defaults = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
    for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        if default is not None:
            defaults[parameter] = default
    return defaults


def _bind_parameters(machine: Machine, function: Function, arguments: Arguments | None) -> None:
    signature = function.node.args
    positional = [*signature.posonlyargs, *signature.args]
    defaults = _defaults(signature)
    given = list(arguments.positional) if arguments else []
    named = dict(arguments.named) if arguments else {}
    if function.is_method:
        given.insert(0, PLAIN)
    for parameter in [*positional, *signature.kwonlyargs]:
        if given and parameter in positional:
            value = given.pop(0)
        elif parameter.arg in named:
            value = named.pop(parameter.arg)
        elif parameter in defaults:
            value = machine.evaluate(defaults[parameter]) | named.get(None, NOTHING)
            if arguments is None:
                value = (value - NONE) or variables.source(machine, parameter, parameter)
        else:
            value = named.get(None) or variables.source(machine, parameter, parameter)
        variables.bind(machine, parameter.arg, value)
    if signature.vararg:
        variables.bind(machine, signature.vararg.arg, machine.collection(signature.vararg, union(given) or PLAIN))
    if signature.kwarg:
        rest = machine.collection(signature.kwarg, union(list(named.values())), kind=Kind.MAPPING)
        variables.bind(machine, signature.kwarg.arg, rest)


def construct(machine: Machine, node: ast.AST, definition: ast.ClassDef, arguments: Arguments) -> Value:
    """All objects share their attributes by name, so only the fields are noted."""
    fields = []
    initializers = details(machine.load(("attribute", "__init__")), Kind.FUNCTION)
    own = [function for function in initializers if function.node in definition.body]
    for statement in definition.body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            fields.append(statement.target.id)
    if own or not fields:
        for function in own or initializers:
            run(machine, node, function, arguments)
        if not initializers:
            machine.require_same(node, f"`{definition.name}` is not understood, and is given", arguments.everything)
    else:
        for name, value in [*zip(fields, arguments.positional, strict=False), *arguments.named]:
            machine.store(("attribute", name), variables.outlived(value))
    return one(Kind.RECORD) if machine.changing(arguments.everything) else PLAIN


def imported(machine: Machine, dotted: str, load: bool) -> Value | None:
    """What a module of the tree defines under this name. `load` reads a module that was not needed so far."""
    parts = dotted.split(".")
    for index in reversed(range(len(parts) - 1)):
        module = machine.program.module(parts[index], machine.frame.module, load)
        if module is None:
            continue
        machine.start(module)
        value = machine.load((module.tree, parts[index + 1]))
        if value and index + 2 < len(parts):
            return machine.load(("attribute", parts[-1])) or None
        return value or None
    return None
