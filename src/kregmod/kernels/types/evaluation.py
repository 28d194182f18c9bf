"""Works out the types that an expression of a builder stands for, through lists, aliases and simple functions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from kregmod.cpp.conditions import COMPARISONS
from kregmod.cpp.text import PLAIN_STRING, WORD, show, squeeze
from kregmod.cpp.tokens import level_end, list_items
from kregmod.kernels.opsets import element_type
from kregmod.kernels.types.declarations import TYPE_CONTROL, UNDECIDED, NamedCode, NameFinder, NotKnown, statement_end

_NAME = re.compile(rb"\s*(?:typename\s+)?(?P<qualifier>(?:\w*\s*::\s*)*)(?P<name>\w+)\s*")
_LAMBDA = re.compile(rb"\[[&=]?\]\s*(?:\(\s*\))?[^{]*\{(.*)\}\s*\(\s*\)", re.DOTALL)
_VARIABLE = re.compile(
    rb"(?:[\w:]+(?:<[^=(){};]*>)?[\s&]+)*(?P<name>\w+)\s*(?:=(?!=)(?P<value>.*)|(?P<list>\{.*\})|);", re.DOTALL
)
_APPEND = re.compile(
    rb"(\w+)\.(?:push_back|emplace_back)\((.*)\);|(\w+)\.insert\(\3\.c?end\(\),([^,]+)\.c?begin\(\),\4\.c?end\(\)\);"
)
_IF = re.compile(rb"(else\b\s*)?(?:if\s*(?:constexpr\s*)?\(|(?(1)|(?!)))")
_JOINED_LISTS = {
    b"TypeList",
    b"mp_list",
    b"mp_push_back",
    b"mp_push_front",
    b"mp_append",
    b"mp_unique",
    b"mp_set_union",
}
_WRAPPED = {
    b"GetTensorType": "tensor({})",
    b"BuildKernelDefConstraints": "tensor({})",
    b"BuildKernelDefConstraintsFromTypeList": "tensor({})",
    b"GetTensorTypesFromTypeList": "tensor({})",
    b"GetSequenceTensorType": "seq(tensor({}))",
    b"GetSequenceTensorTypesFromTypeList": "seq(tensor({}))",
    b"GetOptionalTensorTypesFromTypeList": "optional(tensor({}))",
    b"GetOptionalSequenceTensorTypesFromTypeList": "optional(seq(tensor({})))",
    b"GetSparseTensorType": "sparse_tensor({})",
    b"BuildKernelDefSparseConstraints": "sparse_tensor({})",
    b"BuildKernelDefSparseConstraintsFromTypeList": "sparse_tensor({})",
}
_LIBRARY_SCOPES = {b"std", b"onnxruntime", b"DataTypeImpl", b"boost", b"mp11", b"utils", b"data_types_internal"}
_OPERAND = rb'(?:[\w:.]+(?:<[\w:, ]*>)?(?:\([\w:, ]*\))?|"[\w.]*")'
_TERM = re.compile(rb"\s*(?:(!?)\s*(%b)|(%b)\s*([=!<>]=|\s[<>]\s)\s*(%b))\s*" % (_OPERAND, _OPERAND, _OPERAND))
_CONSTANTS = {b"false": 0, b"true": 1, b"nullptr": 0, b"std::nullopt": 0}
_POINTED_AT = re.compile(rb"[&*]\s*([\w.]+)|([\w.]+)\.(?:has_)?value\(\)")  # the `x` of `*x` or `x.value()`
_ELEMENT_TYPE = re.compile(rb"(?:\w*::)*ONNX_TENSOR_ELEMENT_DATA_TYPE_(\w+)")  # as a plugin names one
_BUILDER = re.compile(
    rb"""(?: [\s({*] | [\w:]* KernelCreateInfo \b | std::move \b )*           # what may hold it
         (?: (?: (?:onnxruntime|Ort)? :: )* KernelDefBuilder \s* (?: ::\s*Create\s* )? (?: \(\s*\) | \{\s*\} )
           | (?P<variable> \w+ ) ) [\s)]*
    """,
    re.VERBOSE,
)
REGISTER = re.compile(rb"[.>]\s*(?:Register|AddKernel)\s*\(\s*")
_FOR = re.compile(rb"for\s*\([\w:\s&*]*?(\w+)\s*:(?!:)")  # `for (const auto& range :`
_BLOCK = re.compile(rb"(?:try\s*)?\{(.*)\}", re.DOTALL)
_UNMODELLED = re.compile(rb"\.\.\.|^(?!const\b).*(?:vector|Vector|Types).*[&*]")  # a pack, or a list that it may change
_REGISTERING = {b"KernelDefBuilder", b"Register", b"AddKernel", b"break", b"continue", b"goto"}
_MEMBER = re.compile(rb"\.|->")
_DEEPEST = 40


class Call(NamedTuple):
    """`qualifier::name<targets>(arguments)`, of which only the name need be there."""

    qualifier: bytes
    name: bytes
    targets: list[bytes]
    arguments: list[bytes] | None
    end: int

    @property
    def library_name(self) -> bytes:
        """The name, unless its qualifier shows that it is not that of ONNX Runtime or a library."""
        return self.name if _LIBRARY_SCOPES.issuperset(WORD.findall(self.qualifier)) else b""


@dataclass(frozen=True)
class Builder:
    """A KernelDefBuilder: each call of a method so far, with the variables as they were then."""

    calls: tuple[tuple[Call, Scope], ...] = ()


@dataclass(frozen=True)
class Braced:
    """A list in braces of other things than types. `fields` names the parts of each item, if those are structs."""

    items: tuple[Value, ...]
    fields: tuple[bytes, ...] = ()


Value = tuple[str, ...] | int | bytes | Builder | Braced  # types as ONNX spells them; a number or a truth; or a name


@cache
def read_call(text: bytes, offset: int = 0) -> Call:
    match = _NAME.match(text, offset)
    if not match:
        raise _unknown(text[offset:])
    end = match.end()
    targets: list[bytes] = []
    arguments = None
    if text.startswith(b"<", end):
        targets, end = _bracketed(text, end, b"<>")
    if text[end : end + 1] in (b"(", b"{"):
        arguments, end = _bracketed(text, end, b"(){}")
    return Call(match["qualifier"], match["name"], targets, arguments, end)


def _bracketed(text: bytes, opening: int, brackets: bytes) -> tuple[list[bytes], int]:
    """The items in the brackets, and where the next token starts."""
    end = level_end(text, opening + 1, brackets)
    items = [item.of(text).strip() for item in list_items(text, opening + 1, end)]
    return list(filter(None, items)), len(text) - len(text[end + 1 :].lstrip())


def _unknown(code: bytes) -> NotKnown:
    return NotKnown(f"`{show(code.strip()[:60])}`")


def _whole_call(text: bytes) -> Call:
    call = read_call(text)
    if call.end < len(text):
        raise _unknown(text)
    return call


class Scope:
    """A file, or a function of it. `trace` gathers the text of all that was looked up.

    With `flags`, a `bool` argument that cannot be read is a run-time flag. It has its value there, or is added as 0.
    """

    def __init__(
        self, declarations: NameFinder, path: str, trace: list[bytes], flags: dict[bytes, int] | None = None
    ) -> None:
        self.declarations = declarations
        self.path = path
        self.trace = trace
        self.locals: dict[bytes, Value | NotKnown] = {}
        self._flags = flags
        self._registered: list[Builder] | None = None  # while the function is run for what it registers
        self._depth = 0

    def _of(self, declared: NamedCode) -> tuple[Scope, bytes]:
        if self._depth > _DEEPEST:
            raise NotKnown("definitions that refer to themselves")
        self.trace.append(squeeze(declared.rest))
        scope = Scope(self.declarations, declared.path, self.trace, self._flags)
        scope._depth = self._depth + 1
        return scope, self.declarations.expanded(declared.path, declared.rest)

    def _local(self, name: bytes) -> Value:
        value = self.locals[name]
        if isinstance(value, NotKnown):
            raise value
        return value

    def elements(self, written: Iterable[bytes]) -> tuple[str, ...]:
        """The C++ types in some types and lists of types, by ONNX's names."""
        return tuple(name for text in written for name in self._elements(text))

    def _elements(self, text: bytes) -> tuple[str, ...]:
        call = _whole_call(text)
        name, targets, arguments = call.library_name, call.targets, call.arguments
        if name in self.locals and not call.qualifier:
            return _as_types(self._local(name))
        if name in _JOINED_LISTS:
            return self.elements(targets)
        if name in (b"mp_remove", b"mp_set_difference"):
            return tuple(item for item in self.elements(targets[:1]) if item not in self.elements(targets[1:]))
        if name == b"map" and len(targets) == 2:
            return ("map({},tensor({}))".format(*self.elements(targets)),)
        if name == b"vector" and self.elements(targets)[0].startswith("map"):
            return (f"seq({self.elements(targets)[0]})",)
        if TYPE_CONTROL.match(name) and arguments and b"REQUIRED" not in name:
            scope, listed = self._of(self.declarations.specified_types(self.path, squeeze(b",".join(arguments))))
            return scope.elements(item.of(listed).strip() for item in list_items(listed, 0, len(listed)))
        if element := element_type(show(name)):
            return (element,)
        scope, rest = self._of(self.declarations.find(self.path, call.name, call.qualifier))
        if targets or not rest[len(call.name) :].lstrip().startswith(b"="):
            raise _unknown(text)
        return scope.elements([rest.partition(b"=")[2].strip(b"; \t\r\n")])

    def types(self, text: bytes) -> tuple[str, ...]:
        return _as_types(self.value(text))

    def value(self, text: bytes) -> Value:
        text = text.strip()
        if self._starts_a_builder(text):
            return self.builder(text)
        if text.startswith(b"{") and level_end(text, 1, b"{}") == len(text) - 1:
            items = tuple(map(self.value, _bracketed(text, 0, b"{}")[0]))
            is_of_types = all(isinstance(item, tuple) for item in items)
            return tuple(name for item in items for name in _as_types(item)) if is_of_types else Braced(items)
        if function := _LAMBDA.fullmatch(text):
            return self.value(self.returned(function[1]))
        if text.isdigit() or text in _CONSTANTS:
            return int(_CONSTANTS.get(text, text))
        if PLAIN_STRING.fullmatch(text) or text == b'""':
            return text[1:-1]
        if text in self.locals:
            return self._local(text)
        if pointer := _POINTED_AT.fullmatch(text):
            return self.value(pointer[1] or pointer[2])
        if element := _ELEMENT_TYPE.fullmatch(text):
            return element[1].lower()
        return self._value_of_call(_whole_call(text))

    def _value_of_call(self, call: Call) -> Value:
        name, arguments = call.library_name, call.arguments
        if name == b"GetTensorType" and arguments and isinstance(element := self.value(arguments[0]), bytes):
            return (f"tensor({self.elements([element])[0]})",)
        if name in _WRAPPED:
            return tuple(map(_WRAPPED[name].format, self.elements(call.targets)))
        if name == b"GetType" and all("(" in item for item in self.elements(call.targets)):
            return self.elements(call.targets)
        if name in (b"vector", b"move", b"InlinedVector") and arguments is not None:
            return self.value(b"{%b}" % b",".join(arguments))
        scope, body = self.enter(call)
        return scope.value(scope.returned(body))

    def _starts_a_builder(self, text: bytes) -> bool:
        start = _BUILDER.match(text)
        return start is not None and (not start["variable"] or isinstance(self.locals.get(start["variable"]), Builder))

    def builder(self, text: bytes) -> Builder:
        """The one that `text` starts with. The calls on a variable change that too."""
        start = _BUILDER.match(text)
        earlier = self.locals.get(start["variable"]) if start and start["variable"] else Builder()
        if not start or not isinstance(earlier, Builder):
            raise NotKnown(f"the builder `{show(text[:60])}`" if text.strip() else "the builder that its macro makes")
        calls, position, now = list(earlier.calls), start.end(), copy(self)
        now.locals = dict(self.locals)
        while arrow := _MEMBER.match(text, position):
            calls.append((read_call(text, arrow.end()), now))
            position = calls[-1][0].end
        if text[position:].strip(b") ")[:1] not in (b"", b",", b"}", b";"):
            raise NotKnown(f"`{show(text[position:][:60])}`")
        if start["variable"]:
            self.locals[start["variable"]] = Builder(tuple(calls))
        return Builder(tuple(calls))

    def enter(self, call: Call, declared: NamedCode | None = None) -> tuple[Scope, bytes]:
        """The scope and the statements of the function that is called. A variable counts as one that returns it."""
        declared = declared or self.declarations.find(self.path, call.name, call.qualifier)
        scope, rest = self._of(declared)
        if call.arguments is None:
            return scope, b"%b return %b;" % (rest, call.name)
        head = read_call(rest)
        template = re.search(rb"\btemplate\s*<", declared.head)
        formal = _bracketed(declared.head, template.end() - 1, b"<>")[0] if template else []
        for parameters, given in ((formal, call.targets), (head.arguments or [], call.arguments)):
            if len(given) > len(parameters) or any(map(_UNMODELLED.search, parameters)):
                raise NotKnown(f"the arguments of `{show(call.name)}`")
            for parameter, argument in zip_longest(parameters, given):
                scope._bind(parameter, call.name, self, argument)
        return scope, rest[rest.find(b"{", head.end) + 1 : rest.rfind(b"}")]

    def _bind(self, parameter: bytes, function: bytes, caller: Scope, given: bytes | None) -> None:
        declaration, _, default = parameter.partition(b"=")
        name = b"".join(WORD.findall(declaration)[-1:])
        if not given and not default:
            prototype = re.search(rb"\b%b\s*=\s*(\w+)" % name, self.declarations.prototypes(self.path, function))
            default = prototype[1] if prototype else UNDECIDED
        scope, text = (caller, given) if given else (self, default.strip())
        is_type = declaration.startswith((b"typename", b"class"))
        self._set(name, lambda: scope.elements([text]) if is_type else scope.value(text))
        value, item_type = self.locals[name], re.search(rb"<(?:const\s)?\s*([\w:]+)", declaration)
        if isinstance(value, NotKnown) and self._flags is not None and re.search(rb"\bbool\b", declaration):
            self.locals[name] = self._flags.setdefault(text.replace(UNDECIDED, name), 0)
        elif isinstance(value, Braced) and item_type:
            self.locals[name] = replace(value, fields=self._fields(item_type[1]))

    def _fields(self, struct: bytes) -> tuple[bytes, ...]:
        """Of a pair, or of a struct of this file that has nothing but fields without defaults."""
        if struct == b"std::pair":
            return b"first", b"second"
        bodies = [item.rest.partition(b"{")[2] for item in self.declarations.in_file(self.path, struct)]
        is_plain = len(bodies) == 1 and not re.search(rb"[(=,{]|\bstatic\b", bodies[0])
        return tuple(re.findall(rb"(\w+)\s*;", bodies[0])) if is_plain else ()

    def _set(self, name: bytes, evaluate: Callable[[], Value]) -> None:
        """A variable that cannot be read matters only once it is used."""
        try:
            self.locals[name] = evaluate()
        except NotKnown as problem:
            self.locals[name] = problem

    def returned(self, body: bytes) -> bytes:
        """Runs the statements of a function, and gives the expression that it returns."""
        found = self._run(body)
        if found is None:
            raise NotKnown("a function that is not simple")
        return found

    def registered(self, body: bytes) -> list[Builder]:
        """Runs the statements of a function, and gives what it registers if no error makes it return early."""
        self._registered = []
        self._forget(self._run(body) or b"")
        return self._registered

    def _run(self, body: bytes) -> bytes | None:
        while body := body.strip():
            end = statement_end(body, 0)
            statement, body = body[:end], body[end:]
            if branch := _IF.match(statement):
                is_if = branch[0].endswith(b"(")
                close = level_end(statement, branch.end()) if is_if else branch.end() - 1
                block = statement[close + 1 :].strip()
                holds = not is_if or self._holds(statement[branch.end() : close])
                if holds is None:
                    rest = _without_else(body)
                    self._forget(block + body[: len(body) - len(rest)], statement[: close + 1])
                    body = rest
                elif holds:
                    body = (block[1:-1] if block.startswith(b"{") else block) + _without_else(body)
            elif block_statement := _BLOCK.fullmatch(statement):
                body = block_statement[1] + body
            elif re.match(rb"return\b", statement):
                return b"" if self._register(statement) else statement[len(b"return") : -1]
            elif not self._loop(statement) and not self._register(statement):
                self.execute(statement)
        return None

    def _loop(self, statement: bytes) -> bool:
        """Runs a `for` over a list in braces; False for any other statement."""
        head = _FOR.match(statement) if self._registered is not None and REGISTER.search(statement) else None
        if head is None:
            return False
        close = level_end(statement, head.end())
        listed = self.value(statement[head.end() : close])
        if not isinstance(listed, Braced):
            raise NotKnown(f"`{show(statement[: close + 1])}`")
        for item in listed.items:
            self.locals[head[1]] = item
            parts = (*item.items, *(0 for _ in listed.fields)) if isinstance(item, Braced) else ()
            self.locals.update(
                {b"%b.%b" % (head[1], name): part for name, part in zip(listed.fields, parts, strict=False)}
            )
            if self._run(statement[close + 1 :]) is not None:
                raise NotKnown("a loop that returns")
        return True

    def _register(self, statement: bytes) -> bool:
        call = REGISTER.search(statement)
        if self._registered is None or call is None:
            return False
        if re.search(rb"\b(?:for|while|switch|if)\b|[?\[]", statement[: call.start()]):
            raise _unknown(statement)
        self._registered.append(self.builder(statement[call.end() :]))
        self._forget(statement[level_end(statement, call.end()) :])
        return True

    def _holds(self, condition: bytes) -> bool | None:
        """It reads `a`, `!a` and comparisons, joined by `&&`."""
        terms = [_TERM.fullmatch(term) for term in condition.split(b"&&")]
        if not all(terms):
            return None
        try:
            for negation, operand, left, relation, right in (term.groups() for term in terms if term):
                is_true = bool(self.value(operand)) if operand else self._compare(left, relation, right)
                if is_true == bool(negation):
                    return False
        except NotKnown:
            return None
        return True

    def _compare(self, left: bytes, relation: bytes, right: bytes) -> bool:
        first, second = self.value(left), self.value(right)
        if isinstance(first, int) and isinstance(second, int):
            return COMPARISONS[show(relation)](first, second)
        if relation not in (b"==", b"!="):
            raise NotKnown("an order of other things than numbers")
        return (first == second) == (relation == b"==")

    def execute(self, statement: bytes) -> None:
        if self._starts_a_builder(statement) and not _VARIABLE.fullmatch(statement):
            self.builder(statement)
        elif append := _APPEND.fullmatch(squeeze(statement)):
            name, more = append[1] or append[3], append[2] or append[4]
            self._set(name, lambda: self.types(name) + self.types(more))
        elif variable := _VARIABLE.fullmatch(statement):
            name, given = variable["name"], variable["value"] or variable["list"] or b"{}"
            declared = statement[: variable.start("name")]
            self._set(
                name, lambda: Builder() if b"KernelDefBuilder" in declared and given == b"{}" else self.value(given)
            )
            is_alias = re.match(rb"(?!.*\bconst\b).*[&*]", declared) or given.lstrip().startswith(b"&")
            named = [word for word in WORD.findall(given) if isinstance(self.locals.get(word), tuple | Builder)]
            if is_alias or isinstance(self.locals[name], NotKnown):  # either may change the lists that it names
                self._forget(b" ".join([*named, *re.findall(rb"KernelDefBuilder", given)]), statement)
        elif not re.fullmatch(rb"\w+\.reserve\(.*\);", squeeze(statement)):
            self._forget(statement)

    def _forget(self, statement: bytes, shown: bytes = b"") -> None:
        """A statement that is not understood may change each list that it names."""
        problem = NotKnown(f"`{show(b' '.join((shown or statement).split())[:60])}`")
        words = set(WORD.findall(statement))
        if self._registered is None:
            is_fatal = b"return" in words or UNDECIDED in statement
        else:
            is_fatal = bool(words & _REGISTERING) or any(isinstance(self.locals.get(word), Builder) for word in words)
        if is_fatal:
            raise problem
        self.locals.update(dict.fromkeys(words.intersection(self.locals), problem))


def _without_else(body: bytes) -> bytes:
    while re.match(rb"\s*else\b", body):
        body = body[statement_end(body, 0) :]
    return body


def _as_types(value: Value) -> tuple[str, ...]:
    if not isinstance(value, tuple):
        raise NotKnown("a value that is no list of types")
    return value
