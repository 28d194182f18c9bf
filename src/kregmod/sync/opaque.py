"""Macro calls at namespace scope that lead out of the tree, and so may define kernels that the index lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.headers import Directives
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.macro_scope import can_hold
from kregmod.cpp.macros import call_arguments
from kregmod.cpp.outline import Outline
from kregmod.cpp.scopes import MacroEffects, macro_bodies
from kregmod.cpp.text import WORD, squeeze
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.includes import Includes

_MACRO_CALL = re.compile(rb"\b([A-Z][A-Z0-9_]{2,})\s*\(")
_ANY_CALL = re.compile(rb"\b([A-Za-z_]\w*)\s*\(")


class OpaqueCall(NamedTuple):
    line: int
    text: bytes  # without white space
    words: set[bytes]  # that its expansion may hold


def opaque_calls(path: str, index: Definitions, includes: Includes) -> list[OpaqueCall]:
    """A file that cannot be read counts as one call."""
    data = index.text_of(path)
    try:
        calls = list(_statement_calls(Directives(data)))
    except Unreadable:
        return [OpaqueCall(1, squeeze(data), set(WORD.findall(data.replace(b"\0", b""))))]
    defining = {definition.position for definition in index.of_file(path).definitions}
    bodies = includes.macro_bodies(includes.reachable(path, data))
    for name, own in macro_bodies(data).items():
        bodies[name] = [*bodies.get(name, ()), *own]
    macros = MacroEffects(bodies)
    found = []
    for position, name, text in calls:
        if position in defining:
            continue
        expansion = {name, *macros.words(name)}
        called = {name}
        for word in expansion:
            for body in bodies.get(word, ()):
                called.update(_MACRO_CALL.findall(body.partition(b"{")[0]))
        if not all(map(macros.is_macro, called)):
            found.append(OpaqueCall(position[0], squeeze(text), expansion.union(WORD.findall(text))))
    return found


def _statement_calls(directives: Directives) -> Iterator[tuple[tuple[int, int], bytes, bytes]]:
    """The place, name and text of what looks like a macro call that stands by itself at namespace scope."""
    text = directives.text
    outline = Outline(text, directives.preprocessor)
    for stretch in outline.between_bodies():
        done = stretch.start
        for match in _ANY_CALL.finditer(text.code, *stretch):
            call = call_arguments(text.code, match.end(1)) if match.start() >= done else None
            if call is None:
                continue
            _, done = call
            before = text.previous_code(match.start())
            stands_alone = before == 0 or text.code[before - 1] in b";{})"
            has_body = text.code.startswith(b"{", text.next_code(done))
            if stands_alone and not has_body and can_hold(directives.guards_at(match.start())):
                yield text.position(match.start()), match[1], text.code[match.start() : done]
