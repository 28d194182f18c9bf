"""The lists of versions by which optimizers match a node. A revision that a list lacks turns its fusion off."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kregmod.cpp.includes import Includes
from kregmod.cpp.text import Unreadable, show, squeeze, with_plain_strings
from kregmod.kernels.opsets import domain_constant
from kregmod.messages import Position
from kregmod.workspace.tree import in_folder

LIST_WORDS = (b"VersionAndDomain", b"EdgeEndToMatch", b"OpVersionsMap", b"RegisterSelector", b"OperatorSetVersion")
_LIST = re.compile(
    rb"""(?: IsSupportedOptypeVersionAndDomain \s* \( (?P<node> [^,;]+ ) ,    # a call, with its node
           | \{ [\w\s]+ , [\w\s]+ ,                                           # a row of a path: {0, 0,
           | (?P<pair> \{ ) )                                                 # a selector's pair: {
         \s* "(?P<operator> \w+ )" \s* , \s* (?P<versions> \{ [\d\s,]+ \} | [A-Za-z_]\w* ) \s*
         (?: , \s* (?: \w* :: )* (?P<domain> k\w+Domain | "[\w.]*" ) \s* )? [)}]
    """,
    re.VERBOSE,
)
_HOLDS_PAIRS = re.compile(rb"OpVersionsMap|RegisterSelector|OperatorSetVersion")
_CONSTANT = re.compile(rb"OperatorSetVersion>\s*(\w+)\s*=?\s*(\{[\d\s,]+\})")


class VersionList(NamedTuple):
    path: str
    position: Position
    domain: str  # as kernels write it
    operator: str
    versions: tuple[int, ...]
    start: int
    statement: int  # where its statement starts
    node: bytes | int  # what tells its node from the others of that statement


def version_lists(includes: Includes, paths: list[str]) -> Iterator[VersionList]:
    """Of these files, apart from tests."""
    for path in includes.tree.files_with([path for path in paths if not in_folder(path, "test")], LIST_WORDS):
        with suppress(Unreadable):
            yield from _lists_in(includes, path)


def _lists_in(includes: Includes, path: str) -> Iterator[VersionList]:
    text = includes.parse(path).text
    code = with_plain_strings(text.code, text.data)
    for found in _LIST.finditer(code):
        if found["pair"]:  # such a pair may also be an operator with some of its inputs
            outline = includes.outline(path)
            body = outline.body_at(found.start())
            if not body or not _HOLDS_PAIRS.search(code, *outline.item(body)):
                continue
        constants = {} if b"{" in found["versions"] else dict(_CONSTANT.findall(code, 0, found.start()))
        if versions := re.findall(rb"\b\d+", constants.get(found["versions"]) or found["versions"]):
            domain, operator = domain_constant(show(found["domain"] or b"").strip('"')), show(found["operator"])
            start, numbers = found.start("operator") - 1, tuple(map(int, versions))
            statement = max(code.rfind(end, 0, start) + len(end) for end in (b";", b") {", b"}\n", b"}\r\n"))
            node = squeeze(found["node"] or b"") or start
            yield VersionList(path, text.position(start), domain, operator, numbers, start, statement, node)
