"""Lists of type names that are compared with what `ToType` returns, but spell the names as it never does."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from kregmod.audit.observation import Observation
from kregmod.cpp.expansion import ExpansionError, split_call
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import MAX_FILE_BYTES, WORD, Span, Text, Unreadable, words_with
from kregmod.kernels.chains import canonical_type
from kregmod.messages import Message
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree

POLICY_NEVER_MATCHES = Message(
    "policy-never-matches",
    "warning",
    "A type policy has names that no result of `ToType` or `Type()` can equal.",
    "Spell them as ONNX does.",
    'constexpr std::array<std::string_view, 1> kUnsupported{"float16"};',
    'constexpr std::array<std::string_view, 1> kUnsupported{"tensor(float16)"};',
)
_LITERAL = re.compile(
    rb"""" ( (?: b?float | u?int | double | bool | string | complex    # "float16"
               | seq\( | optional\( | map\( ) [\w(),\ ]* ) "           # "seq(float16)"
    """,
    re.VERBOSE,
)
_IN_LIST_OR_COMPARISON = re.compile(rb"""(?:\{|==|"(?:sv)?,)\s*(?://.*\s*)*\Z""")
_TABLE_NAME = re.compile(
    rb"""(\w+) \s* (?: \[ [^\]]* \] )? \s*     # kUnsupported[]
         (?: = [^{};]* )? [({\s]* \Z           # = std::to_array<std::string_view>(
    """,
    re.VERBOSE,
)
_FUNCTION_NAME = re.compile(rb"(\w+)\s*\(")
_COMPARED = re.compile(rb"(\w+|\))\s*==\s*\Z")
_DATA_TYPE_VARIABLE = re.compile(rb"(?:ONNX_NAMESPACE|onnx)::DataType\s*&?\s*(\w+)")
_ASSIGNED = re.compile(rb"(\w+)\s*=[^=(,]*(?:\(\)[^=(,]*)*\Z")
_REACH = 200


class _Owner(NamedTuple):
    name: bytes  # of the list, or of the function that compares
    predicates: frozenset[bytes]  # the functions that test their argument against it
    is_compared: bool  # with a node's type, on the spot


class _Name(NamedTuple):
    path: str
    position: tuple[int, int]
    owner: _Owner
    written: str
    spelling: str  # as ToType has it


def bare_type_names(tree: Tree) -> list[Observation]:
    names: list[_Name] = []
    for path in tree.files_where(tree.cpp_files, _may_hold_policy):
        with suppress(OSError, Unreadable):
            names += _PolicyFile(path, tree.read(path, MAX_FILE_BYTES + 1) or b"", tree.config).bare_names()
    callers = list(_callers(tree, {predicate for name in names for predicate in name.owner.predicates}))
    found = []
    for path, position, owner, written, spelling in names:
        related = tuple(caller for caller, predicate in callers if predicate in owner.predicates)
        if owner.is_compared or related:
            subject = owner.name.decode()
            cause = f"{subject} compares a node's type with names that ONNX spells otherwise"
            detail, identity = f'"{written}" is "{spelling}"', (subject, written)
            found.append(Observation(POLICY_NEVER_MATCHES, path, position, cause, subject, detail, identity, related))
    return found


def _may_hold_policy(data: bytes) -> bool:
    for literal in _LITERAL.finditer(data, 0, data.rfind(b'"') + 1):
        before = data[max(literal.start() - _REACH, 0) : literal.start()]
        if canonical_type(literal[1].decode()) and _IN_LIST_OR_COMPARISON.search(before):
            return True
    return False


def _callers(tree: Tree, predicates: set[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each file that gives a predicate a node's type."""
    asking = tree.sources_with([b"Type()", tree.config.type_lookup_name]) if predicates else []
    for path in tree.files_with(asking, predicates):
        with suppress(OSError, Unreadable):
            file = _PolicyFile(path, tree.read(path) or b"", tree.config)
            yield from ((path, predicate) for predicate in predicates if file.passes_type_to(predicate))


class _PolicyFile:
    def __init__(self, path: str, data: bytes, config: Config) -> None:
        self._path = path
        self._extra = config.extra_element_types
        self._text = Text(data)
        self._outline = Outline(self._text, Preprocessor(self._text))
        self._code = self._outline.structure
        calls = rb"[>.]Type\(\)|%b\(" % config.type_lookup_name
        self._variables = set(_DATA_TYPE_VARIABLE.findall(self._code))
        for call in re.finditer(calls, self._code):
            statement = re.split(rb"[;{}]", self._code[max(call.start() - _REACH, 0) : call.start()])[-1]
            self._variables.update(_ASSIGNED.findall(statement))
        spellings = [calls]
        for name in self._variables:
            spellings.append(rb"\*\s*%b\b" % name)
        self._node_type = re.compile(b"|".join(spellings))

    def bare_names(self) -> Iterator[_Name]:
        for literal in _LITERAL.finditer(self._text.data):
            written = literal[1].decode()
            spelling = canonical_type(written, self._extra)
            body = self._outline.body_at(literal.start())
            if not body or spelling in (None, written) or self._code[literal.start()] != ord('"'):
                continue
            if self._text.data.find(f'"{spelling}"'.encode(), *body) >= 0:  # it is there in both spellings
                continue
            owner = self._owner(literal.start(), body)
            if owner and spelling:
                yield _Name(self._path, self._text.position(literal.start()), owner, written, spelling)

    def _owner(self, offset: int, body: Span) -> _Owner | None:
        before = self._code[max(offset - _REACH, body.start) : offset]
        compared = _COMPARED.search(before)
        if compared:
            function, head = self._function(body)
            predicates = [function] if compared[1] in WORD.findall(head) else []
            operand = re.split(rb"[;{}|&]", before)[-1]
            return _Owner(function, frozenset(predicates), self._node_type.search(operand) is not None)
        opening = self._code.rfind(b"{", body.start, offset)
        if self._code[opening + 1 : offset].translate(None, b' \t\r\n",sv'):
            return None
        table = _TABLE_NAME.search(self._code, max(opening - _REACH, 0), opening)
        return self._list_named(table[1]) if table else None

    def _list_named(self, table: bytes) -> _Owner:
        predicates = set()
        is_compared = False
        for start, end in words_with(self._code, table):
            body = self._outline.body_at(start)
            if body and end - start == len(table):
                predicates.add(self._function(body)[0])
                statement = self._code[self._code.rfind(b";", 0, start) + 1 : self._code.find(b";", end)]
                is_compared = is_compared or self._node_type.search(statement) is not None
        return _Owner(table, frozenset(predicates - {b""}), is_compared)

    def _function(self, body: Span) -> tuple[bytes, bytes]:
        """The name and the head of the function with this body."""
        head = self._code[self._outline.statement_start(body.start) : body.start]
        name = _FUNCTION_NAME.search(head)
        return name[1] if name else b"", head

    def passes_type_to(self, predicate: bytes) -> bool:
        for start, end in words_with(self._code, predicate):
            if end - start != len(predicate):
                continue
            for argument in self._arguments_at(end):
                if argument in self._variables or self._node_type.search(argument):
                    return True
        return False

    def _arguments_at(self, offset: int) -> Sequence[bytes]:
        """Empty unless the brackets of a call start there."""
        try:
            call = split_call(self._code, offset)
        except ExpansionError:
            return []
        return call[0] if call else []
