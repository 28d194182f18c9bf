"""Lists, sets, dictionaries and tuples: their items, and whether a migration changes how many there are."""

from __future__ import annotations

import ast

from kregmod_codemods.build_scripts.flow import searching, text
from kregmod_codemods.build_scripts.flow.machine import Arguments, Machine
from kregmod_codemods.build_scripts.flow.values import (
    MARKS,
    NONE,
    NOTHING,
    PLAIN,
    REPEATED,
    STATE,
    Atom,
    Control,
    Kind,
    Layout,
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

_WIDER = {Kind.LINE: Kind.PER_LINE}


def items(machine: Machine, node: ast.AST, value: Value) -> Value:
    """What iterating gives, with the marks that say how often."""
    found = []
    for atom in value:
        if atom.kind is Kind.COLLECTION:
            found.append(machine.load(atom.detail))
        elif atom.kind is Kind.MAPPING:
            found.append(machine.load((atom.detail, "keys")) or PLAIN)
        elif atom.kind is Kind.TUPLE:
            found.extend(atom.detail)
        elif atom.kind is Kind.FILE:
            found.append(text.EVERY_LINE)
        elif atom.kind is Kind.INPUT:
            origin, kind = atom.detail
            found.append(one(Kind.INPUT, (origin, _WIDER.get(kind, kind))))
        elif atom.kind in (Kind.PIECE, Kind.PER_MENTION, Kind.TEST):
            found.append(frozenset([atom]))
        elif atom.kind >= Kind.FILE:
            found.append(machine.refuse(node, "this goes through", atom))
        elif atom.kind is Kind.STRING:  # the paths that a pattern finds are like the pattern
            found.append(frozenset([atom]) | PLAIN)
        else:
            found.append(PLAIN)
    return union(found)


def control_of(machine: Machine, node: ast.AST, found: Value) -> Control:
    """How often the body of a loop over these items runs."""
    control = machine.frame.control
    if has(found, Kind.PER_LINE):
        if control >= Control.LINE:
            machine.report(node, "this goes through the lines once for each line")
        return max(control, Control.LINE)
    if has(found, Kind.PER_MENTION, Kind.UNORDERED):
        return Control.MENTION if control <= Control.LINE else control
    if details(found, Kind.TEST) == [(Control.ENTRY, Control.LINE)] and control >= Control.LINE:
        return Control.ENTRY
    return control


def marks(machine: Machine) -> Value:
    """The mark for an item that is added here."""
    if machine.frame.control is Control.SOME_LINES:
        return one(Kind.PER_LINE) | one(Kind.UNORDERED)
    if machine.frame.control is Control.LINE:
        return one(Kind.PER_LINE)
    return REPEATED if machine.frame.control is Control.MENTION else NOTHING


def distinct(value: Value) -> Value:
    """In a set, or under a key, it does not matter how often a kernel was found."""
    if has(value, Kind.PER_MENTION):
        return without(value, Kind.PER_MENTION) | one(Kind.UNORDERED)
    return value


def _require_once(machine: Machine, node: ast.AST, cell: object) -> None:
    """Whether a kernel was seen before may only decide whether to note it there."""
    frame = machine.frame
    if frame.control is Control.MENTION and frame.consulted and cell not in frame.consulted:
        machine.effect(node)


def put(machine: Machine, node: ast.AST, target: Value, key: Value, value: Value) -> None:
    """`target[key] = value`"""
    machine.effect(node, Control.MENTION)
    machine.require_same(node, "this uses as a key", without(key, Kind.PER_MENTION))
    for atom in target:
        if atom.kind in (Kind.MAPPING, Kind.COLLECTION):
            _require_once(machine, node, atom.detail)
            machine.store(atom.detail, without(value, Kind.PER_MENTION))
            machine.store((atom.detail, "keys"), distinct(key | marks(machine)))
        elif atom.kind is not Kind.NONE:
            machine.require_same(node, "this stores", without(value, Kind.PER_MENTION))


def item(machine: Machine, node: ast.AST, subject: Value, index: Value) -> Value:
    """`subject[index]`"""
    number = known_integer(index)
    found = []
    for atom in subject:
        if atom.kind is Kind.COLLECTION:
            found.append(_list_item(machine, node, machine.load(atom.detail), index))
            continue
        machine.require_same(node, "this looks up", without(index, Kind.PER_MENTION))
        if atom.kind is Kind.MAPPING:
            found.append(machine.load(atom.detail) or PLAIN)
        elif atom.kind is Kind.TUPLE and number is not None and -len(atom.detail) <= number < len(atom.detail):
            found.append(atom.detail[number])
        elif atom.kind in (Kind.PARTS, Kind.CODE_FIRST):
            found.append(text.part(atom, number))
        elif atom.kind is Kind.MATCH:
            found.append(searching.chosen_group(atom.detail, index))
        elif atom.kind is not Kind.TEST:
            found.append(items(machine, node, frozenset([atom])))
    return union(found)


def _list_item(machine: Machine, node: ast.AST, found: Value, index: Value) -> Value:
    if not has(found, *MARKS):
        machine.require_same(node, "this looks up", without(index, Kind.PER_MENTION))
        return found
    if not has(found, Kind.LINE) or {atom.kind for atom in from_text(index)} != {Kind.LINE_NUMBER}:
        return machine.report(node, "this picks an item by a place that the migration may shift")
    if machine.frame.control is not Control.ENTRY:
        return without(found, *MARKS) if details(index, Kind.LINE_NUMBER) == [None] else STATE
    if text.continues_entry(machine) or details(index, Kind.LINE_NUMBER) == [None]:
        return one(Kind.ENTRY, max(details(found, Kind.LINE)))
    return STATE


def unpacked(machine: Machine, node: ast.AST, value: Value, index: int) -> Value:
    """What one of several targets gets. After a starred target, `index` counts from the end."""
    found = []
    for atom in value:
        if atom.kind is Kind.PARTS:
            found.append(text.part(atom, abs(index)))
        else:
            found.append(item(machine, node, frozenset([atom]), one(Kind.INTEGER, index)))
    return union(found)


def method(machine: Machine, node: ast.AST, subject: Atom, name: str, arguments: Arguments) -> Value:
    cell = subject.detail
    whole = frozenset([subject])
    _require_once(machine, node, cell)
    if name in ("append", "insert", "appendleft"):
        machine.store(cell, arguments.everything | marks(machine))
    elif name == "add":
        machine.store(cell, distinct(arguments.everything | marks(machine)))
    elif name in ("extend", "update") and subject.kind is Kind.COLLECTION:
        added = items(machine, node, arguments.everything)
        if not has(added, Kind.TEST):  # else there are items only where the line is an entry
            added |= marks(machine)
        added = without(added, Kind.TEST)
        machine.store(cell, distinct(added) if name == "update" else added)
    elif name == "copy":
        return whole
    elif subject.kind is Kind.MAPPING and name in ("get", "setdefault", "keys", "values", "items"):
        return _mapping_method(machine, node, subject, name, arguments)
    else:
        machine.effect(node)
        machine.require_same(node, f"this applies `{name}` to", whole | arguments.everything)
        machine.store(cell, only(machine.contents(arguments.everything), Kind.STRING, Kind.REGEX, Kind.FUNCTION))
        return machine.load(cell) | PLAIN
    return NONE


def _mapping_method(machine: Machine, node: ast.AST, subject: Atom, name: str, arguments: Arguments) -> Value:
    whole = frozenset([subject])
    if name == "setdefault":
        put(machine, node, whole, arguments.at(0), arguments.at(1))
    if name in ("get", "setdefault"):
        return item(machine, node, whole, arguments.at(0)) | arguments.at(1)
    keys = items(machine, node, whole)
    values = machine.load(subject.detail) or PLAIN
    if name == "keys":
        return machine.collection(node, keys)
    if name == "items":
        values = one(Kind.TUPLE, (without(keys, *MARKS), values))
    return machine.collection(node, values | only(keys, *MARKS))


def joined(machine: Machine, node: ast.AST, separator: Value, parts: Value) -> Value:
    """`separator.join(parts)`"""
    found = items(machine, node, parts)
    changing = machine.changing(found)
    kinds = {atom.kind for atom in changing}
    if not kinds:
        telling = without(machine.blurred(only(found, Kind.STRING)), Kind.PLAIN)
        return text.concatenated(machine, PLAIN, telling) | only(found, Kind.INPUT, Kind.PIECE, Kind.RECORD)
    if kinds == {Kind.ENTRY} and known_strings(separator) in ([""], [" "]):
        return text.joined_entry(found)
    if kinds == {Kind.LINE, Kind.PER_LINE} and only(found, Kind.LINE) == one(Kind.LINE, Layout.INDENTED):
        return one(Kind.TEXT)
    if kinds <= {Kind.LINE, Kind.ENTRY, Kind.COPY, *MARKS} and from_text(found):
        return one(Kind.COPY, Kind.LINE in kinds)
    return one(Kind.CHANGED, describe(changing[0]))
