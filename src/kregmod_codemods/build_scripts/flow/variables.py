"""Reading and assigning variables and attributes, and the branches that decide which assignments happen."""

from __future__ import annotations

import ast

from kregmod_codemods.build_scripts.flow import collections, text
from kregmod_codemods.build_scripts.flow.machine import Machine
from kregmod_codemods.build_scripts.flow.values import (
    MARKS,
    NOTHING,
    PLAIN,
    REPEATED,
    STATE,
    Atom,
    Control,
    Kind,
    Value,
    from_text,
    has,
    one,
    without,
)

_OF_ONE_LINE = (Kind.LINE, Kind.TEST, Kind.POSITION, Kind.CODE_FIRST, Kind.MENTION)
_NARROWED = {Control.ENTRY: Kind.ENTRY, Control.MENTION: Kind.MENTION}


def source(machine: Machine, node: ast.AST, origin: object) -> Value:
    """A value that comes from outside the script."""
    kind = machine.origins.get(origin)
    if kind is None:
        return one(Kind.INPUT, (origin, Kind.LINE))
    if kind is Kind.PER_LINE:
        return machine.collection(node, text.EVERY_LINE)
    return without(text.EVERY_LINE, *MARKS) if kind is Kind.LINE else one(kind)


def look_up(machine: Machine, name: str) -> Value | None:
    frame = machine.frame
    if name in frame.variables:
        value = frame.variables[name]
        if name in frame.module.shared_names:
            value |= machine.load(("shared", frame.module, name))
        return narrowed(machine, value)
    for scope in frame.scopes:
        value = machine.load((scope, name))
        if value:
            return value | machine.load(("shared", frame.module, name))
    return machine.load(("shared", frame.module, name)) or None


def narrowed(machine: Machine, value: Value) -> Value:
    """Where the current line is known to be an entry, so is every variable that holds it."""
    kind = _NARROWED.get(machine.frame.control)
    if kind is None or not has(value, Kind.LINE, Kind.TEST):
        return value
    atoms = set()
    for atom in value:
        if atom.kind is Kind.LINE:
            atoms.add(Atom(kind, atom.detail))
        elif atom.kind is not Kind.TEST or (kind is Kind.MENTION and atom.detail[0] is not Control.MENTION):
            atoms.add(atom)
    return frozenset(atoms) or PLAIN


def outlived(value: Value) -> Value:
    """The value as it is seen while another line is the current one."""
    if has(value, *_OF_ONE_LINE):
        return without(value, *_OF_ONE_LINE) | STATE
    return value


def under_control(machine: Machine, value: Value) -> Value:
    """The value, and what an assignment here says about the lines that were seen."""
    control = machine.frame.control
    if control is Control.MENTION:
        return value | REPEATED
    if control >= Control.LINE and not from_text(value):
        return value | STATE
    if control is Control.SOME_LINES and has(value, Kind.LINE_NUMBER):
        return value | STATE
    return value


def bind(machine: Machine, name: str, value: Value) -> None:
    frame = machine.frame
    if name in frame.outer_names:
        machine.store(("shared", frame.module, name), outlived(value))
        return
    frame.variables[name] = value
    scope = frame.scopes[0]
    if isinstance(scope, ast.ClassDef):
        machine.store(("attribute", name), value)
    elif scope in frame.module.enclosing_scopes:
        machine.store((scope, name), outlived(value))


def assign(machine: Machine, target: ast.expr, value: Value) -> None:
    if isinstance(target, ast.Name):
        bind(machine, target.id, value)
    elif isinstance(target, ast.Attribute):
        machine.evaluate(target.value)
        machine.store(("attribute", target.attr), outlived(value))
    elif isinstance(target, ast.Subscript):
        collections.put(machine, target, machine.evaluate(target.value), machine.evaluate(target.slice), value)
    elif isinstance(target, ast.Starred):
        assign(machine, target.value, machine.collection(target, value))
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(machine, target, value)


def _unpack(machine: Machine, target: ast.Tuple | ast.List, value: Value) -> None:
    state = value & STATE
    value -= state
    shift = 0
    for index, element in enumerate(target.elts):
        part = collections.unpacked(machine, target, value, index - shift)
        if isinstance(element, ast.Starred):
            shift = len(target.elts)
            if has(value, Kind.TUPLE):
                part = collections.items(machine, target, value)
        assign(machine, element, part | state)


def merged(first: dict[str, Value], second: dict[str, Value]) -> dict[str, Value]:
    result = dict(first)
    for name, value in second.items():
        other = result.get(name, NOTHING)
        if other is not value:
            result[name] = other | value
    return result


def branches(machine: Machine, node: ast.AST, value: Value) -> tuple[Control, Control]:
    """How often the code runs that this condition selects, and the code that it does not."""
    here = machine.frame.control
    held, failed = [], []
    for atom in value:
        outcome = _outcome(machine, node, atom)
        if outcome is not None:
            held.append(_within(here, outcome[0]))
            failed.append(_within(here, outcome[1]))
    return max(held, default=here), max(failed, default=here)


def _outcome(machine: Machine, node: ast.AST, atom: Atom) -> tuple[Control, Control] | None:
    if atom.kind is Kind.TEST:
        return atom.detail[0], atom.detail[1]
    if atom.kind is Kind.LINE:  # whether it is blank
        return Control.LINE, Control.SOME_LINES
    if atom.kind is Kind.PER_MENTION:
        return Control.MENTION, Control.LINE
    if atom.kind is Kind.COLLECTION and has(machine.load(atom.detail), Kind.PER_LINE):
        if has(machine.load(atom.detail), Kind.UNORDERED):
            machine.refuse(node, "this tests", Atom(Kind.PER_LINE))
    elif atom.kind in (Kind.CHANGED, Kind.COPY, Kind.POSITION, Kind.LINE_NUMBER):
        machine.refuse(node, "this tests", atom)
    return None


def _within(here: Control, tested: Control) -> Control:
    if here is Control.ENTRY:
        return here
    if tested is Control.ENTRY:
        return tested
    if here is Control.MENTION and tested is Control.LINE:
        return here
    if tested is Control.MENTION and here is not Control.SOME_LINES:
        return tested
    return max(here, tested)
