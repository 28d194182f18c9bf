"""Lists of type names that are compared with what `ToType` returns, but spell the names as it never does."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from kregmod.audit.observation import Observation
from kregmod.cpp.includes import Includes
from kregmod.cpp.text import WORD, Span, Unreadable, search_before, word_offsets
from kregmod.kernels.chains import canonical_type
from kregmod.messages import Message
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import HEADERS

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
_DATA_TYPE_VARIABLE = re.compile(rb"(?:ONNX_NAMESPACE|onnx)::DataType\s*&?\s*(\w+)")
_ASSIGNED = re.compile(rb"(\w+)\s*=[^=(,]*(?:\(\)[^=(,]*)*\Z")
_CLAUSE = re.compile(rb"(?:[^;{}|&]|(?<!&)&(?!&))+")  # a statement, or an operand of && or ||
_REACH = 200


def bare_type_names(includes: Includes) -> Iterator[Observation]:
    """A name is tested if a clause has a node's type, and the name, its list, or a function that has either."""
    tree = includes.tree
    for path in tree.files_where(tree.cpp_files, may_hold_policy):
        with suppress(Unreadable):
            yield from _PolicyFile(includes, path).bare_names()


def may_hold_policy(data: bytes) -> bool:
    for literal in _LITERAL.finditer(data, 0, data.rfind(b'"') + 1):
        before = data[max(literal.start() - _REACH, 0) : literal.start()]
        if canonical_type(literal[1].decode()) and _IN_LIST_OR_COMPARISON.search(before):
            return True
    return False


class _PolicyFile:
    def __init__(self, includes: Includes, path: str) -> None:
        self._includes = includes
        self._path = path
        self._outline = includes.outline(path)
        self._text = self._outline.text
        self._code = self._outline.structure

    @cached_property
    def _tests(self) -> list[Span]:
        """The clauses that have a node's type."""
        code = self._code
        calls = rb"[>.]Type\(\)|%b\(" % self._includes.tree.config.type_lookup_name
        variables = set(_DATA_TYPE_VARIABLE.findall(code))
        for call in re.finditer(calls, code):
            statement = re.split(rb"[;{}]", code[max(call.start() - _REACH, 0) : call.start()])[-1]
            variables.update(_ASSIGNED.findall(statement))
        node_type = re.compile(b"|".join([calls, *(rb"[*(,]\s*%b\b" % name for name in variables)]))
        return [Span(*clause.span()) for clause in _CLAUSE.finditer(code) if node_type.search(clause[0])]

    def tests_with(self, word: bytes) -> bool:
        return any(word in WORD.findall(self._code, *clause) for clause in self._tests)

    def bare_names(self) -> Iterator[Observation]:
        for literal in _LITERAL.finditer(self._text.data):
            offset, written = literal.start(), literal[1].decode()
            spelling = canonical_type(written, self._includes.tree.config.extra_element_types)
            body = self._outline.body_at(offset)
            if not body or spelling in (None, written) or self._code[offset] != ord('"'):
                continue
            if self._text.data.find(f'"{spelling}"'.encode(), *body) >= 0:  # it is there in both spellings
                continue
            if self._text.comes_after(offset, b"=="):
                owner, uses = self._function_at(offset), [offset]
            elif owner := self._list_at(offset):
                uses = word_offsets(self._code, owner)
            else:
                continue
            callers = tuple(path for name in set(map(self._function_at, uses)) - {b""} for path in self._callers(name))
            if callers or any(clause.holds(use) for clause in self._tests for use in uses):
                subject, position = owner.decode(), self._text.position(offset)
                cause = f"{subject} compares a node's type with names that ONNX spells otherwise"
                detail, identity = f'"{written}" is "{spelling}"', (subject, written)
                yield Observation(POLICY_NEVER_MATCHES, self._path, position, cause, subject, detail, identity, callers)

    def _list_at(self, offset: int) -> bytes:
        """The name of the list of strings that has this one; empty if there is none."""
        opening = self._code.rfind(b"{", 0, offset)
        is_list = not self._code[opening + 1 : offset].translate(None, b' \t\r\n",sv')
        name = search_before(_TABLE_NAME, self._code, opening, _REACH) if is_list else None
        return name[1] if name else b""

    def _function_at(self, offset: int) -> bytes:
        body = self._outline.body_at(offset)
        name = body and _FUNCTION_NAME.search(self._code, *self._outline.head(body))
        return name[1] if name else b""

    @remembered
    def _callers(self, function: bytes) -> list[str]:
        """The files that see the function's declaration, and give it a node's type."""
        includes, found = self._includes, []
        declaring = includes.naming([self._path, *includes.reachable(self._path)], function)
        seeing = set().union(*map(includes.includers, declaring))
        is_forced = self._path.endswith(HEADERS) and not includes.inclusions(self._path)  # by the build, into any file
        asking = includes.tree.files_with(includes.tree.cpp_files if is_forced else seeing, [function])
        for path in includes.tree.files_with(asking, [b"Type()", includes.tree.config.type_lookup_name]):
            with suppress(Unreadable):
                if _PolicyFile(includes, path).tests_with(function):
                    found.append(path)
        return found
