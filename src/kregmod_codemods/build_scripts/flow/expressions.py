"""Evaluates expressions."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable
from typing import Any

from kregmod_codemods.build_scripts.flow import calls, collections, functions, library, operators, text, variables
from kregmod_codemods.build_scripts.flow.machine import Arguments, Machine
from kregmod_codemods.build_scripts.flow.values import (
    ENTRY_TEST,
    MARKS,
    NONE,
    NOTHING,
    PIECE,
    PLAIN,
    Control,
    Kind,
    Value,
    details,
    from_text,
    has,
    one,
    only,
    union,
    without,
)


def evaluate(machine: Machine, node: ast.expr) -> Value:
    evaluator: Callable[[Machine, Any], Value] = _EVALUATORS.get(type(node), _other)
    value = evaluator(machine, node)
    module = machine.frame.module
    if module.skipped and isinstance(node, ast.Call | ast.Compare | ast.Subscript) and module.is_skipped(node):
        return _vouched_for(machine, value)
    return value


def _vouched_for(machine: Machine, value: Value) -> Value:
    """What a line marked `kregmod: skip` makes of provider text is taken to be the same after a migration."""
    if not from_text(value) or has(value, Kind.LINE, Kind.FILE, Kind.TEXT):
        return value
    return PIECE | (ENTRY_TEST if machine.frame.control >= Control.LINE else NOTHING)


def _other(machine: Machine, node: ast.AST) -> Value:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            machine.require_same(node, "this is not understood, and uses", machine.evaluate(child))
    return PLAIN


def _constant(machine: Machine, node: ast.Constant) -> Value:
    value = node.value
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, str):
        if node in machine.frame.module.matchers.patterns:
            value = machine.spelling.widened(value)
        return one(Kind.STRING, value)
    if isinstance(value, int):
        return one(Kind.INTEGER, int(value))
    return NONE if value is None else PLAIN


def _name(machine: Machine, node: ast.Name) -> Value:
    value = variables.look_up(machine, node.id)
    if value is not None:
        return value
    if node.id.startswith("__"):
        return PLAIN
    if hasattr(builtins, node.id):
        return one(Kind.IMPORT, node.id)
    for module in machine.frame.module.star_imports:
        value = functions.imported(machine, f"{module}.{node.id}", True)
        if value is not None:
            return value
    return variables.source(machine, node, (machine.frame.module, node.id))


def _attribute(machine: Machine, node: ast.Attribute) -> Value:
    owner = machine.evaluate(node.value)
    found = []
    for dotted in details(owner, Kind.IMPORT):
        found.append(imported(machine, f"{dotted}.{node.attr}"))
    rest = without(owner, Kind.IMPORT)
    if node.attr == "__dict__" and has(rest, Kind.RECORD):
        return one(Kind.CHANGED, "an object that holds provider text")
    if has(rest, Kind.REGEX, Kind.COLLECTION, Kind.MAPPING) or from_text(rest):
        machine.require_same(node, f"this takes `{node.attr}` of", from_text(rest))
        found.append(one(Kind.METHOD, (rest, node.attr)))
    elif rest or not owner:
        stored = machine.load(("attribute", node.attr))
        found.append(stored or only(rest, Kind.INPUT, Kind.PIECE) | machine.load("options") - NONE | PLAIN)
    return union(found)


def imported(machine: Machine, dotted: str) -> Value:
    if dotted == "sys.stdin":
        return library.opened(machine, machine.frame.module.tree, PLAIN, Arguments(), 0)
    return functions.imported(machine, dotted, False) or one(Kind.IMPORT, dotted)


def _subscript(machine: Machine, node: ast.Subscript) -> Value:
    subject = machine.evaluate(node.value)
    if not isinstance(node.slice, ast.Slice):
        return collections.item(machine, node, subject, machine.evaluate(node.slice))
    bounds = []
    for bound in (node.slice.lower, node.slice.upper, node.slice.step):
        bounds.append(machine.evaluate(bound) if bound else NOTHING)
    found = []
    for atom in subject:
        whole = frozenset([atom])
        if atom.kind >= Kind.FILE:
            found.append(text.sliced(machine, node, atom, bounds[0], bounds[1] | bounds[2]))
            continue
        machine.require_same(node, "this slices at", without(union(bounds), Kind.POSITION, Kind.PER_MENTION))
        if atom.kind is Kind.COLLECTION and has(machine.load(atom.detail), *MARKS):
            machine.report(node, "this picks items by places that the migration may shift")
        if atom.kind is Kind.TUPLE:
            whole = machine.collection(node, collections.items(machine, node, whole))
        found.append(text.concatenated(machine, whole, PLAIN) if atom.kind is Kind.STRING else whole)
    return union(found)


def _sequence(machine: Machine, node: ast.List | ast.Set | ast.Tuple) -> Value:
    values = []
    starred = False
    for element in node.elts:
        if isinstance(element, ast.Starred):
            starred = True
            values.append(collections.items(machine, element, machine.evaluate(element.value)))
        else:
            values.append(machine.evaluate(element))
    nested = any(has(value, Kind.TUPLE) for value in values)  # kept in a cell, so that nesting stays finite
    if isinstance(node, ast.Tuple) and not starred and not nested:
        return one(Kind.TUPLE, tuple(values))
    return machine.collection(node, union(values))


def _dictionary(machine: Machine, node: ast.Dict) -> Value:
    result = machine.collection(node, NOTHING, kind=Kind.MAPPING)
    cell = details(result, Kind.MAPPING)[0]
    for key, value in zip(node.keys, node.values, strict=True):
        evaluated = machine.evaluate(value)
        if key is None:
            machine.store((cell, "keys"), collections.items(machine, value, evaluated))
            machine.store(cell, collections.item(machine, value, evaluated, PLAIN))
        else:
            machine.store((cell, "keys"), machine.evaluate(key))
            machine.store(cell, evaluated)
    return result


def _comprehension(machine: Machine, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
    frame = machine.frame
    outer, saved = frame.control, dict(frame.variables)
    repeats = NOTHING
    for loop in node.generators:
        found = collections.items(machine, loop.iter, machine.evaluate(loop.iter))
        repeats |= only(found, *MARKS)
        frame.control = collections.control_of(machine, loop.iter, found)
        own_tests = has(found, Kind.PER_LINE)
        variables.assign(
            machine, loop.target, without(found, *MARKS) if own_tests else without(found, *MARKS, Kind.TEST)
        )
        for condition in loop.ifs:
            frame.control = variables.branches(machine, condition, machine.evaluate(condition))[0]
    marks = collections.marks(machine) if repeats or frame.control != outer else NOTHING
    if isinstance(node, ast.DictComp):
        result = machine.collection(node, NOTHING, kind=Kind.MAPPING)
        collections.put(machine, node, result, machine.evaluate(node.key), machine.evaluate(node.value))
    else:
        found = machine.evaluate(node.elt) | marks
        result = machine.collection(node, collections.distinct(found) if isinstance(node, ast.SetComp) else found)
    frame.control, frame.variables = outer, saved
    return result


def _conditional(machine: Machine, node: ast.IfExp) -> Value:
    frame = machine.frame
    outer = frame.control
    controls = variables.branches(machine, node.test, machine.evaluate(node.test))
    values = []
    for control, branch in zip(controls, (node.body, node.orelse), strict=True):
        frame.control = control
        values.append(machine.evaluate(branch))
    frame.control = outer
    if controls[0] is Control.ENTRY and outer >= Control.LINE and values[1] == NONE:
        return union(values) | ENTRY_TEST
    if controls != (outer, outer) and not from_text(values[1]):
        values.append(one(Kind.CHANGED, "a choice that depends on lines other than entries"))
    return union(values)


def _format(machine: Machine, node: ast.JoinedStr) -> Value:
    result = one(Kind.STRING, "")
    for part in node.values:
        inner = part.value if isinstance(part, ast.FormattedValue) else part
        result = text.concatenated(machine, result, machine.evaluate(inner))
    return result


def _named(machine: Machine, node: ast.NamedExpr) -> Value:
    value = machine.evaluate(node.value)
    variables.assign(machine, node.target, variables.under_control(machine, value))
    return value


def _yield(machine: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    value = machine.evaluate(node.value) if node.value else NONE
    if isinstance(node, ast.YieldFrom):
        value = collections.items(machine, node, value)
    produced = machine.collection(machine.frame.scopes[0], value | collections.marks(machine))
    machine.frame.results.append((produced, Control.ALWAYS))
    return PLAIN


def _binary(machine: Machine, node: ast.BinOp) -> Value:
    return operators.binary(machine, node, node.op, machine.evaluate(node.left), machine.evaluate(node.right))


_EVALUATORS: dict[type, Callable[[Machine, Any], Value]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.List: _sequence,
    ast.Set: _sequence,
    ast.Tuple: _sequence,
    ast.Dict: _dictionary,
    ast.ListComp: _comprehension,
    ast.SetComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.DictComp: _comprehension,
    ast.IfExp: _conditional,
    ast.JoinedStr: _format,
    ast.NamedExpr: _named,
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
    ast.BinOp: _binary,
    ast.Call: calls.call,
    ast.Lambda: functions.define,
    ast.UnaryOp: operators.unary,
    ast.BoolOp: operators.boolean,
    ast.Compare: operators.compare,
}
