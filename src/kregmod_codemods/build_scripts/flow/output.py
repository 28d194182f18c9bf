"""What a script may show of provider text: a diagnostic may quote it, and a copy of the file may hold it."""

from __future__ import annotations

import ast

from kregmod_codemods.build_scripts.flow.machine import Arguments, Machine
from kregmod_codemods.build_scripts.flow.values import MARKS, NONE, Control, Kind, Value, details, has, without

_DIAGNOSTICS = ("debug", "warn", "warning", "error", "critical", "exception", "fatal")
_MESSAGES = ("print", "pprint", "info", "exit", "dump", "dumps", "writerow", "ArgumentParser", "add_parser")
_WRITES = ("write", "writelines", "write_text", "write_bytes")
NAMES = frozenset((*_DIAGNOSTICS, *_MESSAGES, *_WRITES, "add_argument"))
_COPIED = (Kind.LINE, Kind.ENTRY, Kind.COPY, Kind.TEXT)


def call(machine: Machine, node: ast.AST, name: str, receiver: Value, arguments: Arguments) -> Value:
    streams = details(receiver | arguments.everything, Kind.IMPORT)
    shown = machine.contents(arguments.everything)
    if name == "add_argument":
        machine.store("options", dict(arguments.named).get("default", NONE))
    elif name in _DIAGNOSTICS or "sys.stderr" in streams:
        machine.effect(node, Control.MENTION)
    elif _writes_a_file(name, receiver) and has(shown, *_COPIED):
        machine.require_same(node, "this writes", without(shown, *_COPIED, *MARKS, Kind.COLLECTION))
        _note_copy(machine, node, shown)
    else:
        machine.require_same(node, "this prints", shown)
        machine.effect(node)
        if has(shown, Kind.RECORD):
            machine.report(node, "this prints an object that holds provider text")
    return NONE if name not in ("dumps", "ArgumentParser", "add_parser") else frozenset()


def _writes_a_file(name: str, receiver: Value) -> bool:
    if name in ("write_text", "write_bytes"):
        return True
    return name in _WRITES and has(receiver, Kind.OUTPUT) and not has(receiver, Kind.IMPORT)


def _note_copy(machine: Machine, node: ast.AST, shown: Value) -> None:
    other_lines = has(shown, Kind.LINE, Kind.TEXT) or True in details(shown, Kind.COPY)
    selected = machine.frame.control in (Control.SOME_LINES, Control.MENTION) or has(shown, Kind.UNORDERED)
    if selected:
        machine.report(node, "this copies some lines only, and the migration adds, moves and removes lines")
    elif other_lines:
        machine.copies_lines = True
    else:
        machine.copied_entries.append((machine.frame.module, node))


def check_copies(machine: Machine) -> None:
    """Entries without the other lines are a list for someone to read, and not C++ that still means the same."""
    if machine.copies_lines:
        return
    for module, node in machine.copied_entries:
        machine.report(node, "this writes a whole entry, which gains `class` and changes its indentation", module)
