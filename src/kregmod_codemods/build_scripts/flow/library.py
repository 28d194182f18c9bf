"""What Python's own functions do with provider text."""

from __future__ import annotations

import ast
import re

from kregmod_codemods.build_scripts.constants import UNKNOWN
from kregmod_codemods.build_scripts.flow import collections, searching, text
from kregmod_codemods.build_scripts.flow.machine import Arguments, Machine
from kregmod_codemods.build_scripts.flow.patterns import DOT_ALL
from kregmod_codemods.build_scripts.flow.values import (
    MARKS,
    NOTHING,
    PIECE,
    PLAIN,
    Atom,
    Control,
    Kind,
    Value,
    details,
    has,
    one,
    only,
    without,
)

REGEX_CALLS = ("match", "fullmatch", "search", "findall", "finditer", "split", "sub", "subn")
_SEQUENCES = ("list", "tuple", "iter", "sorted", "set", "frozenset", "reversed", "deque")
_MAPPINGS = ("dict", "defaultdict", "OrderedDict", "Counter")
_PATHS = ("Path", "PurePath", "join", "joinpath", "abspath", "realpath", "normpath", "resolve", "glob", "rglob", "str")
_WITHOUT_EFFECT = ("int", "float", "bool", "isinstance", "min", "max", "abs", "range", "len", "any", "all", "sum")
_FLAGS = {"re.S": DOT_ALL, "re.DOTALL": DOT_ALL, "re.M": "(?m)", "re.MULTILINE": "(?m)", "re.A": "", "re.ASCII": ""}
# The `show` of `git show HEAD:a.cc`.
_SHOWS_TEXT = re.compile(
    r"\b (?: e?grep | rg | awk | sed | wc | head | tail | cat | findstr | perl | show | \w+sum ) \b", re.VERBOSE
)


def call(machine: Machine, node: ast.AST, dotted: str, arguments: Arguments) -> Value:
    name = dotted.rpartition(".")[2]
    first = arguments.at(0)
    if dotted.startswith("re.") and name in (*REGEX_CALLS, "compile", "escape"):
        return _regex_call(machine, node, name, arguments)
    if name == "open" or dotted == "fileinput.input":
        return opened(machine, node, first or dict(arguments.named).get("file", PLAIN), arguments, 1)
    if name in _SEQUENCES:
        return _sequence(machine, node, name, first)
    if name in _MAPPINGS and not machine.changing(arguments.everything):
        values = machine.collection(node, NOTHING, "values") if name == "defaultdict" else PLAIN
        return machine.collection(node, values | only(machine.contents(first), Kind.STRING), kind=Kind.MAPPING)
    if name in _PATHS and not machine.changing(arguments.everything):
        return path(machine, arguments.positional)
    if dotted == "len" and any(map(machine.spelling.is_old, details(first, Kind.STRING))):
        return machine.report(node, "this measures the start of an entry, which gains `class`")
    result = _on_lines(machine, node, dotted, arguments)
    if result is not None:
        return result
    if dotted in _WITHOUT_EFFECT:
        machine.require_same(node, f"this applies `{name}` to", without(arguments.everything, Kind.PER_MENTION))
        return only(machine.contents(first), Kind.INPUT, Kind.RECORD) | PLAIN
    return unknown(machine, node, name, arguments)


def _on_lines(machine: Machine, node: ast.AST, name: str, arguments: Arguments) -> Value | None:
    """The functions that go through the lines of a file; None for any other use."""
    first = arguments.at(0)
    if name == "range" and has(arguments.everything, Kind.LINE_COUNT) and len(arguments.positional) == 1:
        return machine.collection(node, one(Kind.LINE_NUMBER) | one(Kind.PER_LINE))
    if name == "len" and has(first, Kind.TAIL):
        return one(Kind.POSITION, Control.ALWAYS)
    if name == "bool" or (name == "int" and only(first, Kind.FIELD) == first):
        return only(first, Kind.TEST) or (None if machine.changing(first - one(Kind.FIELD)) else PLAIN)
    if name not in ("enumerate", "next", "len", "any", "sum") or not has(first, Kind.COLLECTION, Kind.FILE, Kind.INPUT):
        return None
    found = collections.items(machine, node, first)
    if name == "enumerate":
        number = PLAIN
        if has(found, *MARKS):
            number = one(Kind.LINE_NUMBER) if has(found, Kind.LINE) else one(Kind.CHANGED, "a count of lines")
        pair = one(Kind.TUPLE, (number, without(found, *MARKS)))
        return machine.collection(node, pair | only(found, *MARKS))
    if name == "next" and not has(found, *MARKS):
        return found | arguments.at(1)
    if name == "next" and text.continues_entry(machine) and has(found, Kind.LINE):
        return one(Kind.ENTRY, max(details(found, Kind.LINE)))
    if name in ("len", "any", "sum"):
        return _counted(machine, name, found)
    return None


def _counted(machine: Machine, name: str, found: Value) -> Value | None:
    if name == "len" and not has(found, Kind.PER_LINE, Kind.PER_MENTION):
        return PLAIN
    if name == "len" and has(found, Kind.LINE):
        return one(Kind.LINE_COUNT)
    if name == "len" or without(found, Kind.TEST, Kind.MATCH, Kind.PER_LINE):
        return None
    tests = only(found, Kind.TEST)
    if not has(found, Kind.PER_LINE):
        return tests if name == "any" else None
    return PLAIN if details(tests, Kind.TEST) == [(Control.ENTRY, Control.LINE)] else None


def _sequence(machine: Machine, node: ast.AST, name: str, source: Value) -> Value:
    found = collections.items(machine, node, source)
    if name in ("sorted", "set", "frozenset", "reversed"):
        machine.require_same(node, f"this applies `{name}` to", without(found, Kind.PER_MENTION, Kind.UNORDERED))
    if name in ("set", "frozenset"):
        found = collections.distinct(found)
    if name == "sorted":
        found = without(found, Kind.UNORDERED)
    return machine.collection(node, found)


def path(machine: Machine, parts: tuple[Value, ...]) -> Value:
    """Of a path only the end matters."""
    if not parts:
        return PLAIN
    return only(parts[-1], Kind.STRING, Kind.INPUT, Kind.PIECE, Kind.RECORD) or PLAIN


def opened(machine: Machine, node: ast.AST, paths: Value, arguments: Arguments, mode_index: int) -> Value:
    modes = details(arguments.at(mode_index) | dict(arguments.named).get("mode", NOTHING), Kind.STRING)
    if modes and not any("r" in mode for mode in modes):
        return one(Kind.OUTPUT)
    origin = (node, only(paths, Kind.STRING))
    if origin in machine.origins or names_provider(machine, paths):
        return one(Kind.FILE)
    return one(Kind.INPUT, (origin, Kind.FILE))


def names_provider(machine: Machine, value: Value) -> bool:
    return any(map(machine.program.is_provider, details(value, Kind.STRING)))


def _regex_call(machine: Machine, node: ast.AST, name: str, arguments: Arguments) -> Value:
    if name == "escape":
        escaped = set(without(arguments.at(0), Kind.STRING))
        for written in details(arguments.at(0), Kind.STRING):
            escaped.add(Atom(Kind.STRING, re.escape(written)))
        return frozenset(escaped)
    subject_index = 2 if name in ("sub", "subn") else 1
    flags = arguments.at(1 if name == "compile" else subject_index + 1) | dict(arguments.named).get("flags", NOTHING)
    prefix = ""
    for flag in flags:
        prefix += _FLAGS.get(flag.detail, "(?i)") if flag.kind is Kind.IMPORT else "(?i)"  # as good as any not known
    patterns = set()
    for atom in arguments.at(0):
        written = atom.detail if atom.kind in (Kind.STRING, Kind.REGEX) else UNKNOWN
        patterns.add(Atom(Kind.REGEX, prefix + written))
    machine.require_same(node, "this searches for", arguments.at(0))
    if name == "compile":
        return frozenset(patterns)
    subject = arguments.at(subject_index) | dict(arguments.named).get("string", NOTHING)
    return searching.regex(machine, node, name, frozenset(patterns), subject)


def unknown(machine: Machine, node: ast.AST, name: str, arguments: Arguments) -> Value:
    """A function that is not understood may do anything with what it is given."""
    given = machine.contents(arguments.everything)
    machine.require_same(node, f"`{name}` is not understood, and is given", arguments.everything)
    machine.effect(node)
    strings = details(given, Kind.STRING)
    if machine.is_telling(given) and not all(map(machine.spelling.is_sample, strings)):
        machine.report(node, f"`{name}` is not understood, and is given a name of entries, declarations or tables")
    reads = name in ("getline", "getlines", "getsize", "cmp") or any(map(_SHOWS_TEXT.search, strings))
    if reads and names_provider(machine, given):
        machine.report(node, f"`{name}` is not understood, and reads a provider file")
    return only(given, Kind.INPUT, Kind.RECORD, Kind.STRING) | (given & PIECE) | PLAIN
