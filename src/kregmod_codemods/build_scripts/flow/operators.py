"""Comparisons, arithmetic and the logic that joins tests."""

from __future__ import annotations

import ast

from kregmod_codemods.build_scripts.flow import calls, collections, library, searching, text, variables
from kregmod_codemods.build_scripts.flow.machine import Machine
from kregmod_codemods.build_scripts.flow.values import (
    NONE,
    PLAIN,
    Control,
    Kind,
    Value,
    describe,
    details,
    from_text,
    has,
    known_integer,
    known_strings,
    one,
    only,
    union,
    without,
)

# Whether a comparison of what `find` gave says that the text was found.
_FOUND: dict[tuple[type, int | None], bool] = {
    (ast.NotEq, -1): True,
    (ast.Gt, -1): True,
    (ast.GtE, 0): True,
    (ast.Eq, -1): False,
    (ast.Lt, 0): False,
}
_CONTAINERS = (Kind.COLLECTION, Kind.MAPPING, Kind.TUPLE)


def as_test(machine: Machine, held: Control, failed: Control) -> Value:
    if held is failed is machine.frame.control:
        return PLAIN
    return one(Kind.TEST, (held, failed))


def truth(machine: Machine, node: ast.AST, value: Value, holds: bool) -> Value:
    held, failed = variables.branches(machine, node, value)
    return as_test(machine, held, failed) if holds else as_test(machine, failed, held)


def unary(machine: Machine, node: ast.UnaryOp) -> Value:
    value = machine.evaluate(node.operand)
    if isinstance(node.op, ast.Not):
        return truth(machine, node, value, False)
    number = known_integer(value)
    if number is not None and isinstance(node.op, ast.USub):
        return one(Kind.INTEGER, -number)
    machine.require_same(node, "this calculates with", without(value, Kind.PER_MENTION))
    return PLAIN


def boolean(machine: Machine, node: ast.BoolOp) -> Value:
    """Each operand is evaluated where those before it let it be."""
    frame = machine.frame
    outer = frame.control
    conjunction = isinstance(node.op, ast.And)
    values = []
    stops = []
    for operand in node.values:
        value = machine.evaluate(operand)
        held, failed = variables.branches(machine, operand, value)
        frame.control = held if conjunction else failed
        stops.append(failed if conjunction else held)
        if not conjunction or operand is node.values[-1]:
            values.append(without(value, Kind.TEST))
    last = frame.control
    frame.control = outer
    test = as_test(machine, last, max(stops)) if conjunction else as_test(machine, max(stops), last)
    return union(values) | test


def compare(machine: Machine, node: ast.Compare) -> Value:
    left = machine.evaluate(node.left)
    right = union([machine.evaluate(operand) for operand in node.comparators])
    operator = node.ops[0]
    if len(node.ops) == 1:
        if isinstance(operator, ast.In | ast.NotIn):
            answer = _contains(machine, node, left, right)
            return answer if isinstance(operator, ast.In) else truth(machine, node, answer, False)
        if right == NONE or (has(left, Kind.LINE) and known_strings(right) == [""]):
            return truth(machine, node, left, isinstance(operator, ast.IsNot | ast.NotEq))
        found = _FOUND.get((type(operator), known_integer(right)))
        if found is not None and has(left, Kind.POSITION):
            return _was_found(machine, node, left, found)
        if has(right, Kind.LINE_COUNT) and isinstance(node.left, ast.Name) and _is_line_number(left):
            return PLAIN
    searching.note_search(machine, node, left, right)
    searching.note_search(machine, node, right, left)
    machine.require_same(node, "this compares", without(left | right, Kind.PER_MENTION))
    return PLAIN


def _is_line_number(index: Value) -> bool:
    """`index < len(lines)` only keeps a loop inside the file."""
    return {atom.kind for atom in from_text(index)} == {Kind.LINE_NUMBER}


def _was_found(machine: Machine, node: ast.AST, position: Value, found: bool) -> Value:
    machine.require_same(node, "this compares", without(position, Kind.POSITION, Kind.PER_MENTION))
    if Control.MENTION not in details(position, Kind.POSITION):
        return PLAIN
    return truth(machine, node, one(Kind.TEST, (Control.MENTION, Control.LINE)), found)


def _contains(machine: Machine, node: ast.Compare, needle: Value, subject: Value) -> Value:
    needle = without(needle, Kind.PER_MENTION)
    if not has(subject, *_CONTAINERS):
        return searching.plain_test(machine, node.left, "in", subject, needle)
    searching.note_search(machine, node, needle, subject)
    searching.note_search(machine, node, only(machine.contents(subject), Kind.INPUT), needle)
    if machine.frame.control is Control.MENTION:
        machine.frame.consulted.update(details(subject, Kind.COLLECTION), details(subject, Kind.MAPPING))
    members = without(machine.contents(subject), *_CONTAINERS, Kind.PER_MENTION, Kind.UNORDERED)
    machine.require_same(node, "this compares", needle | members)
    return PLAIN


def binary(machine: Machine, node: ast.AST, operator: ast.operator, left: Value, right: Value) -> Value:
    both = left | right
    if isinstance(operator, ast.Add):
        return _sum(machine, node, left, right)
    if isinstance(operator, ast.Mod) and has(left, Kind.STRING):
        return calls.formatted(machine, left, right)
    if isinstance(operator, ast.BitOr) and only(both, Kind.IMPORT) == both:  # flags
        return both
    changing = machine.changing(without(both, Kind.PER_MENTION))
    if changing:
        return one(Kind.CHANGED, describe(changing[0]))
    if isinstance(operator, ast.Div):
        return library.path(machine, (right,))
    return only(both, Kind.INPUT, Kind.PIECE, *_CONTAINERS) | PLAIN


def _sum(machine: Machine, node: ast.AST, left: Value, right: Value) -> Value:
    both = left | right
    if has(both, Kind.COLLECTION, Kind.TUPLE):
        return machine.collection(node, collections.items(machine, node, both))
    places = from_text(both)
    kinds = {atom.kind for atom in places}
    backward = any(number < 0 for number in details(both, Kind.INTEGER))
    if not backward and not (from_text(left) and from_text(right)):
        if kinds == {Kind.POSITION}:
            return places
        if kinds == {Kind.LINE_NUMBER}:
            return one(Kind.LINE_NUMBER, "later")
    if machine.frame.control is Control.MENTION and has(both, Kind.INTEGER) and not kinds:
        return one(Kind.CHANGED, "a count of declarations and entries")
    if kinds == {Kind.TEST}:
        return one(Kind.CHANGED, "a count of lines")
    return text.concatenated(machine, left, right)
