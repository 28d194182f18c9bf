"""Whether an operand is one of ONNX's type pointers. A policy takes any string, but a chain compares addresses."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Function
from kregmod.cpp.tokens import call_arguments, level_end
from kregmod.kernels.names.surroundings import Surroundings
from kregmod.kernels.source import Source

# The `types` of `node->types[i]`, or the `Type` of `input.Type()`, at the end of the text.
_LAST_NAME = re.compile(
    rb"""
    (?P<name> \w+ ) \s* (?P<call> \( [^()]* \) )?
    (?: \s* \[ [^\[\]]* \] )* [\s)]* \Z
    """,
    re.VERBOSE,
)
_POINTER = rb"(?: \b DataType \b | \b string \s* (?:const\s*)? \* )"
# What precedes the name in `const std::string* type` or `const std::vector<DataType>& types`.
_DECLARED_AS_POINTER = re.compile(_POINTER + rb"(?: [\s>&*] | , \s* \w+ \s* > | \bconst\b )* \Z", re.VERBOSE)
_DECLARED_AS_POINTER_TO_POINTER = re.compile(_POINTER + rb"\s* (?:const\s*)? \* (?: \s | const )* \Z", re.VERBOSE)
_DECLARED_AS_AUTO = re.compile(rb"\b auto \b (?: [\s&*] | \bconst\b )* \Z", re.VERBOSE)
_DECLARED_AS_TEXT = re.compile(rb"\b (?: string | string_view | char ) \b (?: [\s>&*] | \bconst\b )* \Z", re.VERBOSE)
_INITIALIZER = re.compile(rb"\s* (?P<sign> [=:] ) \s* (?P<value> [^;{]* )", re.VERBOSE)  # a range `for` has one too
_LOOK_BACK = 120
_LONGEST_TRAIL = 4


def is_type_pointer(file: Surroundings, operand: bytes, offset: int) -> bool:
    """Judged by the declaration of its last name: in the function, else in the file, else in a header."""
    function = file.source.function_at(offset)
    if function is None or _is_given_an_address(file.source, function):
        return False
    return _is_pointer(file, operand, Span(function.item.start, offset), _LONGEST_TRAIL)


def _is_given_an_address(source: Source, function: Function) -> bool:
    """Whether it takes a pointer to a string, and the file calls it with an address, which is no type of ONNX's."""
    code = source.text.code
    if not re.search(_POINTER, code[function.item.start : function.body.start], re.VERBOSE):
        return False
    for offset in source.mentions(function.name):
        call = call_arguments(code, offset + len(function.name)) if source.outline.body_at(offset) else None
        if call and any(argument.startswith((b"&", b"new ")) for argument in call.arguments):
            return True
    return False


def _is_pointer(file: Surroundings, expression: bytes, above: Span, steps: int, levels: int = 0) -> bool:
    """With `levels`, it is asked of the expression's elements, that many containers deep."""
    expression = expression.strip().lstrip(b"(")
    last = _LAST_NAME.search(expression)
    if last is None or not steps or expression.startswith((b"&", b'"')):
        return False
    is_dereferenced = expression.startswith(b"*")
    if last["call"] and last["name"] in (b"Type", file.source.config.type_lookup_name):
        return not is_dereferenced
    if expression[: last.start()].rstrip().endswith((b".", b"->")):  # a local variable of that name says nothing
        above = Span(above.start, above.start)
    levels += last[0].count(b"[")
    for source, offset in _mentions(file, last["name"], above):
        head = source.text.code[max(offset - _LOOK_BACK, 0) : offset]
        initializer = _INITIALIZER.match(source.text.code, offset + len(last["name"]))
        value = initializer["value"] if initializer else b""
        value = value[: level_end(value, 0)]  # the range of a `for` ends with its head
        if value.lstrip(b"( ").startswith((b"&", b"new ")):  # its declaration, or an assignment since
            return False
        if is_dereferenced and _DECLARED_AS_POINTER_TO_POINTER.search(head):
            return True
        inner = levels + bool(initializer and initializer["sign"] == b":")
        if declared := _DECLARED_AS_POINTER.search(head):
            is_given = source is file.source and above.holds(offset) and value not in (b"", b"nullptr", b"NULL")
            is_wrapped = declared[0].count(b">") > levels  # an `optional<DataType>` compares like one, and is none
            return not (is_dereferenced or is_wrapped) and (
                not is_given or _is_pointer(file, value, Span(above.start, offset), steps - 1, inner)
            )
        if _DECLARED_AS_TEXT.search(head):
            return False
        if _DECLARED_AS_AUTO.search(head):
            is_local = source is file.source and not is_dereferenced
            return is_local and _is_pointer(file, value, Span(above.start, offset), steps - 1, inner)
    return False


def _mentions(file: Surroundings, name: bytes, above: Span) -> Iterator[tuple[Source, int]]:
    """The nearest come first."""
    source = file.source
    for offset in reversed(source.mentions(name, above)):
        yield source, offset
    for offset in source.mentions(name):
        if not above.holds(offset) and source.function_at(offset) is None:
            yield source, offset
    for path in file.headers_naming(name):
        header = file.sources.alone(path)
        if header:
            for offset in header.mentions(name):
                yield header, offset
