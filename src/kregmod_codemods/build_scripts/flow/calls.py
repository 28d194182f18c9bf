"""Decides what a call calls."""

from __future__ import annotations

import ast
import re

from kregmod_codemods.build_scripts.constants import UNKNOWN
from kregmod_codemods.build_scripts.flow import collections, functions, library, output, searching, text, variables
from kregmod_codemods.build_scripts.flow.machine import Arguments, Machine
from kregmod_codemods.build_scripts.flow.values import (
    MARKS,
    NONE,
    NOTHING,
    PLAIN,
    Atom,
    Kind,
    Value,
    details,
    has,
    one,
    only,
    union,
    without,
)

_STRING_METHODS = frozenset(dir(str)) | {"decode", "group", "groups", "get"}
_SEARCHES = (
    "find",
    "rfind",
    "index",
    "rindex",
    "count",
    "split",
    "rsplit",
    "partition",
    "rpartition",
    "replace",
    "removeprefix",
    "removesuffix",
)
_FIELD = re.compile(r"\{[^{}]*\}|%(?:\(\w+\))?[-\d.]*[srd]")  # {name} or %s


def call(machine: Machine, node: ast.Call) -> Value:
    callee = machine.evaluate(node.func) if not isinstance(node.func, ast.Attribute) else NOTHING
    if isinstance(node.func, ast.Attribute):
        callee = one(Kind.METHOD, (machine.evaluate(node.func.value), node.func.attr))
    return apply(machine, node, callee, _arguments(machine, node))


def _arguments(machine: Machine, node: ast.Call) -> Arguments:
    positional = []
    named: list[tuple[str | None, Value]] = []
    for argument in node.args:
        if isinstance(argument, ast.Starred):
            found = collections.items(machine, argument, machine.evaluate(argument.value))
            named.append((None, found))
        else:
            positional.append(machine.evaluate(argument))
    for keyword in node.keywords:
        value = machine.evaluate(keyword.value)
        named.append((keyword.arg, value if keyword.arg else machine.contents(value)))
    return Arguments(tuple(positional), tuple(named))


def apply(machine: Machine, node: ast.Call, callee: Value, arguments: Arguments) -> Value:
    results = []
    for atom in callee or PLAIN:
        if atom.kind is Kind.FUNCTION:
            results.append(functions.run(machine, node, atom.detail, arguments))
        elif atom.kind is Kind.CLASS:
            results.append(functions.construct(machine, node, atom.detail, arguments))
        elif atom.kind is Kind.IMPORT:
            results.append(_imported(machine, node, atom.detail, arguments))
        elif atom.kind is Kind.METHOD:
            results.append(_method(machine, node, atom.detail[0], atom.detail[1], arguments))
        elif atom.kind is not Kind.NONE:
            results.append(library.unknown(machine, node, ast.unparse(node.func), arguments))
    return union(results) or PLAIN


def _imported(machine: Machine, node: ast.Call, dotted: str, arguments: Arguments) -> Value:
    given = arguments.everything
    matters = bool(machine.changing(given)) or machine.is_telling(given) or has(given, Kind.INPUT)
    defined = functions.imported(machine, dotted, matters or library.names_provider(machine, given))
    if defined is not None and not has(defined, Kind.IMPORT):
        return apply(machine, node, defined, arguments)
    owner, _, name = dotted.rpartition(".")
    if owner == "sys.stdin":
        return _method(
            machine, node, library.opened(machine, machine.frame.module.tree, PLAIN, Arguments(), 0), name, arguments
        )
    if name in output.NAMES:
        return output.call(machine, node, name, one(Kind.IMPORT, owner), arguments)
    if dotted in ("map", "filter") and len(arguments.positional) == 2:
        return _each(machine, node, dotted, arguments)
    if owner == "str" and arguments.positional:
        return _method(machine, node, arguments.at(0), name, Arguments(arguments.positional[1:]))
    for key in details(dict(arguments.named).get("key", NOTHING), Kind.FUNCTION):
        order = functions.run(machine, node, key, Arguments((collections.items(machine, node, arguments.at(0)),)))
        machine.require_same(node, "this sorts by", order)
    return library.call(machine, node, dotted, arguments)


def _each(machine: Machine, node: ast.Call, name: str, arguments: Arguments) -> Value:
    """`map` and `filter`."""
    frame = machine.frame
    outer = frame.control
    found = collections.items(machine, node, arguments.at(1))
    item = without(found, *MARKS)
    frame.control = collections.control_of(machine, node, found)
    result = item if arguments.at(0) == NONE else apply(machine, node, arguments.at(0), Arguments((item,)))
    if name == "filter":
        frame.control = variables.branches(machine, node, result)[0]
        result = variables.narrowed(machine, item)
    if has(found, *MARKS):
        result |= collections.marks(machine)
    frame.control = outer
    return machine.collection(node, result)


def _prefix_test(machine: Machine, node: ast.Call, receiver: Value, name: str, arguments: Arguments) -> Value:
    if len(arguments.positional) > 1 and machine.changing(receiver):
        return machine.report(node, "this tests at a position that the migration may shift")
    return searching.plain_test(machine, node.args[0], name, receiver, arguments.at(0))


def _method(machine: Machine, node: ast.Call, receiver: Value, name: str, arguments: Arguments) -> Value:
    if name in ("startswith", "endswith") and node.args:
        return _prefix_test(machine, node, receiver, name, arguments)
    if name in _SEARCHES and not _is_word_replacement(machine, name, arguments):
        searching.note_search(machine, node, receiver, arguments.at(0))
    results = []
    others = set()
    for atom in receiver:
        if atom.kind >= Kind.FILE:
            results.append(text.method(machine, node, atom, name, arguments))
        elif atom.kind in (Kind.COLLECTION, Kind.MAPPING):
            results.append(collections.method(machine, node, atom, name, arguments))
        elif atom.kind is Kind.IMPORT:
            results.append(_imported(machine, node, f"{atom.detail}.{name}", arguments))
        elif atom.kind is Kind.REGEX and name in library.REGEX_CALLS:
            subject = arguments.at(1 if name.startswith("sub") else 0)
            results.append(searching.regex(machine, node, name, frozenset([atom]), subject))
        elif atom.kind not in (Kind.NONE, Kind.PER_MENTION):
            others.add(atom)
    if others or not results:
        results.append(_other_method(machine, node, frozenset(others), name, arguments))
    return union(results)


def _is_word_replacement(machine: Machine, name: str, arguments: Arguments) -> bool:
    """Renaming a macro throughout a file works on either spelling."""
    words = details(arguments.at(0), Kind.STRING)
    return name == "replace" and all(word.isidentifier() and machine.spelling.is_macro_part(word) for word in words)


def _other_method(machine: Machine, node: ast.Call, receiver: Value, name: str, arguments: Arguments) -> Value:
    defined = only(machine.load(("attribute", name)), Kind.FUNCTION, Kind.CLASS, Kind.METHOD)
    if defined and without(receiver, Kind.STRING, Kind.PIECE):
        own = apply(machine, node, defined, arguments)
        if name not in output.NAMES:
            return own
    if name in output.NAMES:
        return output.call(machine, node, name, receiver, arguments)
    if name in ("read_text", "read_bytes", "open"):
        file = library.opened(machine, node, receiver, arguments if name == "open" else Arguments(), 0)
        return one(Kind.TEXT) if name != "open" and has(file, Kind.FILE) else file
    if name in ("glob", "rglob", "joinpath", "with_name"):
        return library.path(machine, arguments.positional)
    if name == "join":
        return collections.joined(machine, node, receiver, arguments.at(0))
    if name == "format":
        return formatted(machine, receiver, arguments.everything)
    if name in _STRING_METHODS or name in ("read", "readline", "readlines", "resolve", "absolute"):
        return _string_method(machine, node, receiver, name, arguments)
    return library.unknown(machine, node, name, arguments) | only(receiver, Kind.INPUT)


def _string_method(machine: Machine, node: ast.Call, receiver: Value, name: str, arguments: Arguments) -> Value:
    given = without(arguments.everything, Kind.PER_MENTION)
    if has(receiver, Kind.PIECE):
        given = without(given, Kind.POSITION)
    machine.require_same(node, f"this applies `{name}` to", given)
    results = set()
    for atom in receiver:
        if atom.kind is Kind.INPUT:
            origin, kind = atom.detail
            if kind is Kind.LINE and name in ("splitlines", "read", "readlines"):
                kind = Kind.TEXT if name == "splitlines" else Kind.FILE
            results.add(Atom(Kind.INPUT, (origin, kind)))
        elif atom.kind is Kind.PIECE or (atom.kind is Kind.STRING and name in ("encode", "resolve", "absolute")):
            results.add(atom)
        elif atom.kind is Kind.STRING and machine.spelling.is_telling(atom.detail):
            results.add(Atom(Kind.STRING, UNKNOWN + atom.detail + UNKNOWN))
        else:
            results.add(Atom(Kind.PLAIN))
    return frozenset(results)


def formatted(machine: Machine, template: Value, values: Value) -> Value:
    """`template.format(values)` and `template % values`. The fields stay unknown."""
    blanked = set(without(template, Kind.STRING))
    for written in details(template, Kind.STRING):
        blanked.add(Atom(Kind.STRING, _FIELD.sub(UNKNOWN, written)))
    if machine.changing(without(values | template, Kind.PER_MENTION)):
        return text.concatenated(machine, frozenset(blanked), values)
    inner = machine.contents(values)
    telling = without(machine.blurred(only(inner, Kind.STRING)), Kind.PLAIN)
    if telling:
        return text.concatenated(machine, frozenset(blanked), telling)
    return frozenset(blanked) | only(inner, Kind.PIECE, Kind.INPUT, Kind.RECORD)
