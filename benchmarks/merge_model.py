"""A provider as data, for the merge benchmark: its old-style text, what it prints, and changes to it."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

TYPES = ("float16", "bfloat16", "double", "int8", "int16", "int32", "int64", "uint8", "uint16", "bool")
FEATURE = "WITH_EXTRA"


@dataclass
class Row:
    """A kernel of a table, or a comparison of a chain."""

    name: str
    guarded: bool = False
    comment: str = ""
    place: str = "above"  # above, beside or inside its declaration or comparison; or `entry`, above its entry
    live: bool = True  # False once it is commented out


@dataclass
class Function:
    """One that registers a table, or tests for types."""

    key: str
    name: str
    is_chain: bool
    rows: list[Row]
    guarded: bool = False
    extras: list[str] = field(default_factory=list)  # further statements


class Change(NamedTuple):
    kind: str
    function: str
    row: str
    fresh: str  # a name that nothing else has
    spare_type: str


def starting_point() -> list[Function]:
    first = [Row(f"Op{number}") for number in range(10)]
    for index, place in ((1, "above"), (4, "beside"), (7, "entry")):
        first[index].comment = f"Remark {index} on Op{index}."
        first[index].place = place
    first[5].guarded = True
    return [
        Function("first", "RegisterFirst", False, first),
        Function("slow", "IsSlow", True, [Row(name) for name in TYPES[:4]]),
        Function("second", "RegisterSecond", False, [Row(f"Op{number}") for number in range(10, 14)]),
    ]


def random_change(chance: random.Random, fresh: str, spare_type: str) -> Change:
    function = chance.choice(starting_point())
    return Change(chance.choice(list(_KINDS)), function.key, chance.choice(function.rows).name, fresh, spare_type)


def interfere(one: Change, other: Change) -> bool:
    """Whether the order of two changes may matter, so that no one result is right."""
    if one.function != other.function:
        return False
    kinds = {one.kind, other.kind}
    same_whole = len(kinds) == 1 and kinds <= _ON_FUNCTIONS.keys()
    return one.row == other.row or same_whole or not kinds.isdisjoint({"remove function", "move to end"})


def changed(changes: list[Change]) -> list[Function]:
    functions = starting_point()
    for change in changes:
        (function,) = (item for item in functions if item.key == change.function)
        (row,) = (item for item in function.rows if item.name == change.row)
        _KINDS[change.kind](_Site(functions, function, row, change))
    return functions


class _Site(NamedTuple):
    functions: list[Function]
    function: Function
    row: Row
    change: Change

    def new_row(self, *, guarded: bool = False, commented: bool = False) -> None:
        name = self.change.spare_type if self.function.is_chain else self.change.fresh
        row = Row(name, guarded, f"New remark on {name}." if commented else "")
        self.function.rows.insert(self.function.rows.index(self.row) + 1, row)

    def comment(self, place: str) -> None:
        self.row.comment = f"Remark {self.change.fresh} on {self.row.name}."
        self.row.place = place

    def move_to_end(self) -> None:
        self.function.rows.remove(self.row)
        self.function.rows.append(self.row)

    def new_function(self, *, is_chain: bool) -> None:
        fresh = self.change.fresh
        names = (self.change.spare_type, "float") if is_chain else (f"{fresh}A", f"{fresh}B")
        function = Function(fresh, f"Is{fresh}" if is_chain else f"Register{fresh}", is_chain, list(map(Row, names)))
        self.functions.insert(self.functions.index(self.function) + 1, function)


_ON_FUNCTIONS: dict[str, Callable[[_Site], None]] = {
    "new table": lambda site: site.new_function(is_chain=False),
    "new chain": lambda site: site.new_function(is_chain=True),
    "remove function": lambda site: site.functions.remove(site.function),
    "guard function": lambda site: setattr(site.function, "guarded", True),
    "rename function": lambda site: setattr(site.function, "name", site.function.name + site.change.fresh),
    "use again": lambda site: site.function.extras.append("again"),
    "new statement": lambda site: site.function.extras.insert(0, "hello"),
}
_KINDS: dict[str, Callable[[_Site], None]] = {
    "add": lambda site: site.new_row(),
    "add guarded": lambda site: site.new_row(guarded=True),
    "add with comment": lambda site: site.new_row(commented=True),
    "remove": lambda site: site.function.rows.remove(site.row),
    "comment out": lambda site: setattr(site.row, "live", False),
    "toggle guard": lambda site: setattr(site.row, "guarded", not site.row.guarded),
    "move to end": _Site.move_to_end,
    "comment above": lambda site: site.comment("above"),
    "comment beside": lambda site: site.comment("beside"),
    "comment inside": lambda site: site.comment("inside"),
    "comment at entry": lambda site: site.comment("entry"),
    "remove comment": lambda site: setattr(site.row, "comment", ""),
    **_ON_FUNCTIONS,
}


def source_text(functions: list[Function]) -> bytes:
    lines = ['#include "provider.h"', '#include "kernel.h"', "", "namespace onnxruntime {", ""]
    for function in functions:
        for row in () if function.is_chain else function.rows:
            lines += _row_lines(row, "", f"class {_class_name(row, inner_comment=True)};", on_entry=False)
    for function in functions:
        body = _chain_lines(function) if function.is_chain else _table_lines(function)
        lines += ["", *_guarded(function.guarded, list(body))]
    return "\n".join([*lines, "", "}  // namespace onnxruntime", ""]).encode()


def _guarded(guarded: bool, lines: list[str]) -> list[str]:
    return [f"#if defined({FEATURE})", *lines, "#endif"] if guarded else lines


def _inner_comment(row: Row) -> str:
    return f"/* {row.comment} */ " if row.comment and row.place == "inside" else ""


def _class_name(row: Row, *, inner_comment: bool) -> str:
    comment = _inner_comment(row) if inner_comment else ""
    return f"ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, {comment}{row.name})"


def _row_lines(row: Row, indent: str, code: str, *, on_entry: bool | None) -> list[str]:
    """`on_entry` is None for a comparison, which takes the comments of both a declaration and an entry."""
    lines = [indent + code if row.live else f"{indent}// {code}"]
    if row.comment and on_entry in (None, row.place == "entry"):
        if row.place == "beside":
            lines[0] += f"  // {row.comment}"
        elif row.place != "inside":
            lines.insert(0, f"{indent}// {row.comment}")
    return _guarded(row.guarded, lines)


def _table_lines(function: Function) -> Iterator[str]:
    yield f"void {function.name}() {{"
    yield "  static const BuildKernelCreateInfoFn function_table[] = {"
    yield "      BuildKernelCreateInfo<void>,"
    for row in function.rows:
        entry = f"BuildKernelCreateInfo<{_class_name(row, inner_comment=False)}>,"
        yield from _row_lines(row, "      ", entry, on_entry=True)
    yield from ("  };", "", "  for (auto& entry : function_table) {", "    Add(entry());", "  }", "  Done();")
    for extra in function.extras:
        yield "  Add(function_table[0]());" if extra == "again" else '  Say("hello");'
    yield "}"


def _comparisons(function: Function) -> Iterator[str]:
    for row in function.rows:
        comparison = f'type == {_inner_comment(row)}DataTypeUtils::ToType("{row.name}") ||'
        yield from _row_lines(row, "      ", comparison, on_entry=None)


def _chain_lines(function: Function) -> Iterator[str]:
    yield from (f"void {function.name}(const std::string* type) {{", "  if (", *_comparisons(function))
    yield from ("      type == nullptr) {", '    Say("yes");', "  }", "  Done();")
    for extra in function.extras:
        if extra == "again":
            first_four = " || ".join(f'type == DataTypeUtils::ToType("{name}")' for name in TYPES[:4])
            yield f'  if ({first_four}) Say("again");'
        else:
            yield '  Say("hello");'
    yield "}"


def output(function: Function, *, feature: bool) -> Iterator[str]:
    """What the function prints. A chain is called with each of TYPES."""
    names = [row.name for row in function.rows if row.live and (feature or not row.guarded)]
    if not function.is_chain:
        yield from ("void", *(f"kEp_{name}" for name in names), "done")
        yield from ("void" if extra == "again" else extra for extra in function.extras)
        return
    for name in TYPES:
        if name in names:
            yield "yes"
        yield "done"
        yield from (extra for extra in function.extras if extra != "again" or name in TYPES[:4])
