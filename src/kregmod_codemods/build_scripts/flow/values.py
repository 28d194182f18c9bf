"""What an expression of a script may hold. A value is the set of its possibilities."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Any, NamedTuple

from kregmod_codemods.build_scripts.constants import UNKNOWN


class Kind(IntEnum):
    # The same before and after a migration.
    PLAIN = auto()
    NONE = auto()
    STRING = auto()  # detail: its text
    INTEGER = auto()  # detail: the number
    REGEX = auto()  # detail: the pattern
    PIECE = auto()  # text from an entry, beyond the place of `class`
    INPUT = auto()  # may turn out to be provider text; detail: its origin, and the kind that this would have
    FUNCTION = auto()  # detail: a Function
    CLASS = auto()  # detail: its definition and its module
    IMPORT = auto()  # detail: the dotted name
    METHOD = auto()  # detail: the receiver and the name
    COLLECTION = auto()  # detail: the cell of its items
    MAPPING = auto()  # detail: the cell of its values
    TUPLE = auto()  # detail: its values
    OUTPUT = auto()  # a file that is open for writing
    RECORD = auto()  # an object with provider text in a field
    # Among the items of a collection, these say how many there are.
    PER_LINE = auto()
    PER_MENTION = auto()
    UNORDERED = auto()
    # Provider text, and what is made of it.
    FILE = auto()
    TEXT = auto()
    LINE = auto()  # any line; detail: its Layout
    ENTRY = auto()  # the lines of an entry; detail: their Layout
    MENTION = auto()  # a line with a class-name macro, so a declaration or an entry
    TAIL = auto()  # such a line from the macro on, with an end that differs between the two
    PARTS = auto()  # an entry, split; detail: the piece's kind, and how many parts from the end are pieces
    CODE_FIRST = auto()  # a line split at `//`; detail: the line
    SPACED = auto()  # a piece that may hold the indentation of a continuation line
    FIELD = auto()  # one argument of such a piece
    MATCH = auto()  # detail: a Match
    TEST = auto()  # detail: the Control where it holds, and where it does not
    POSITION = auto()  # in a line, beyond the place of `class`; detail: the Control where it was found
    LINE_NUMBER = auto()
    LINE_COUNT = auto()
    COPY = auto()  # a line with something added, fit only for a copy of the file
    CHANGED = auto()  # differs after a migration; detail: why


class Layout(IntEnum):
    INDENTED = auto()
    STRIPPED = auto()
    JOINED = auto()  # several lines with their indentation


class Control(IntEnum):
    """How often code runs. A migration keeps the first two."""

    ALWAYS = auto()
    ENTRY = auto()
    MENTION = auto()  # for a kernel's declaration and for its entry
    LINE = auto()
    SOME_LINES = auto()


class Atom(NamedTuple):
    kind: Kind
    detail: Any = None


Value = frozenset[Atom]


def one(kind: Kind, detail: Any = None) -> Value:
    return frozenset([Atom(kind, detail)])


NOTHING: Value = frozenset()
PLAIN = one(Kind.PLAIN)
PIECE = one(Kind.PIECE)
NONE = one(Kind.NONE)
REPEATED = one(Kind.PER_MENTION)
STATE = one(Kind.CHANGED, "state that depends on other lines")
ENTRY_TEST = one(Kind.TEST, (Control.ENTRY, Control.LINE))
MARKS = (Kind.PER_LINE, Kind.PER_MENTION, Kind.UNORDERED)
FROM_TEXT = frozenset(kind for kind in Kind if kind >= Kind.FILE)
LINES = (Kind.LINE, Kind.ENTRY, Kind.MENTION)

_DESCRIPTIONS = {
    Kind.PER_LINE: "a list with an item for each line",
    Kind.PER_MENTION: "what is found both in declarations and in entries",
    Kind.UNORDERED: "kernels in the order of their declarations",
    Kind.FILE: "a provider file",
    Kind.TEXT: "the text of a provider file",
    Kind.LINE: "a line that need not be an entry",
    Kind.ENTRY: "a whole entry, which gains `class` and changes its indentation",
    Kind.MENTION: "a line that may be a forward declaration",
    Kind.TAIL: "the end of a line that may be a forward declaration",
    Kind.PARTS: "the start of an entry, which gains `class`",
    Kind.SPACED: "text with the indentation of a continuation line",
    Kind.FIELD: "text with the indentation of a continuation line",
    Kind.POSITION: "a position in a line",
    Kind.LINE_NUMBER: "a line number",
    Kind.LINE_COUNT: "the number of lines",
}


def describe(atom: Atom) -> str:
    if atom.kind is Kind.CHANGED:
        return str(atom.detail)
    return _DESCRIPTIONS.get(atom.kind, "something made from provider text")


def has(value: Value, *kinds: Kind) -> bool:
    for atom in value:  # noqa: SIM110 - a generator is slower, and this runs more than anything else
        if atom.kind in kinds:
            return True
    return False


def only(value: Value, *kinds: Kind) -> Value:
    return frozenset(atom for atom in value if atom.kind in kinds)


def without(value: Value, *kinds: Kind) -> Value:
    return frozenset(atom for atom in value if atom.kind not in kinds)


def details(value: Value, kind: Kind) -> list[Any]:
    return [atom.detail for atom in value if atom.kind is kind]


def union(values: list[Value]) -> Value:
    return NOTHING.union(*values)


def from_text(value: Value) -> Value:
    """The possibilities that a migration may change."""
    return frozenset(atom for atom in value if atom.kind in FROM_TEXT)


def known_strings(value: Value) -> list[str] | None:
    """None if it may be anything but a string that is known in full."""
    texts = []
    for atom in value:
        if atom.kind is not Kind.STRING or UNKNOWN in atom.detail:
            return None
        texts.append(atom.detail)
    return sorted(texts)


def known_integer(value: Value) -> int | None:
    numbers = details(value, Kind.INTEGER)
    if len(value) == 1 and numbers:
        return int(numbers[0])
    return None
