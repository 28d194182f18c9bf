"""Which operators a change can bear on, so that `audit --base` reads no others. In doubt, it bears on all."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from operator import itemgetter
from typing import NamedTuple, TypeVar

from kregmod.audit.type_policies import may_hold_policy
from kregmod.cpp.includes import Includes
from kregmod.cpp.text import CONDITIONAL, Directive, Span, Unreadable, one_line, with_plain_strings
from kregmod.kernels.definitions.model import RECIPES
from kregmod.kernels.index import Focus, Index
from kregmod.kernels.model import Signature
from kregmod.kernels.opsets import NHWC_SCHEMAS, onnx_of
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_entries
from kregmod.kernels.types.declarations import Configuration
from kregmod.kernels.version_lists import version_lists
from kregmod.workspace.tree import CPP_FILES, SOURCES, Tree, matches

_OF_TYPES = re.compile(
    rb"(?:MLDataType|OrtDataType\s*\*)\s*>|TypeList|mp11::|_KERNEL_ARG|BuildKernelDef|KernelCreateInfo|KernelDefBuilder"
    rb"|^[\w\s:*&]*(?:MLDataType|OrtDataType|\bauto)\b"  # a function that returns a type, or may
)
_REGISTERS = re.compile(
    rb"KernelDefBuilder|KernelCreateInfo|KERNEL_(?:CLASS|CREATE|EX)|[.>](?:AddKernel\(|Register\(\w*Kernel)"
)
_ASKS_FOR_A_TYPE = re.compile(rb"[>.]Type\(\)|\bToType\(|::DataType\b")
_DEFINES = re.compile(
    rb"""\A \# (?! include [ ] <\w+> | pragma [ ] (?!pop) )           # a directive, but for <vector>
       | \A [^(]* \b (?: int\w* | bool | auto ) \b [^(]* =          # a constant
       | \b (?: using | typedef ) \b | _ver\d | KernelCreateInfo
       | (?: \A | \) [ ]? ) (?: [A-Z][A-Z0-9_]+ \b | \w+ [ ]? \( )   # a macro call
    """,
    re.VERBOSE,
)
_GIVES_NO_TYPES = re.compile(
    rb"\b(?:Status|void|bool)\b|\A[\w:~]+\(|\(.*(?:\*|Context|Node|Tensor\b|Graph)"
)  # by its head
_ALIAS = re.compile(rb"\busing \w+ ?=[^;]*")
_CONSTANT_BODY = re.compile(rb"\{ ?return (?:true|false|\d+); ?\}")
_CLASS = re.compile(rb"\b(?:class|struct)\b[^()]*\Z")

Item = TypeVar("Item")


class _InDoubt(Exception):
    pass


class _Statement(NamedTuple):
    """A directive, a statement at namespace scope, or the body that follows one."""

    head: bytes
    body: bytes
    where: object  # its namespace and guards
    is_private: bool = False


def focus_of(now: Index, base: Tree, jobs: int) -> Focus | None:
    """None for all operators."""
    changed, sides = now.tree.differing(base), (now.includes, Includes(base))
    vocabulary = [*now.tree.config.vocabulary, b"KERNEL_EX"]
    if not any(now.tree.files_with([path], vocabulary) for path in now.tree.cpp_files):
        return None  # the whole audit says that there is nothing to audit
    try:
        _require_the_same_settings(sides, changed)
        files = {path: _compared(sides, path) for path in sorted(changed)}
        kernels = {item for _, named in files.values() for item in named}
        if defining := [path for path, (may_define, _) in files.items() if may_define]:
            now.survey(jobs)
            kernels |= _defined_in(now, defining) | _defined_in(now.reusing(base), defining)
    except (_InDoubt, Unreadable):
        return None
    return Focus({item.operator for item in kernels}, {item.provider for item in kernels}, changed)


def _defined_in(index: Index, paths: list[str]) -> set[Signature]:
    units = [index.definitions.of_file(path) for path in paths]
    defined = {item.signature for unit in units for item in unit.definitions}
    is_included = any(index.includes.inclusions(path) for path in paths if path.endswith(SOURCES))
    if is_included or any(unit.gaps for unit in units) or not all(item.provider for item in defined):
        raise _InDoubt
    return defined


def _require_the_same_settings(sides: Sequence[Includes], changed: set[str]) -> None:
    config = sides[0].tree.config
    decisive = ["kregmod.toml", "pyproject.toml", ".gitmodules", ".gitignore", config.registration_reader, *RECIPES]
    if any(matches(path, filter(None, [*decisive, NHWC_SCHEMAS[1:]])) for path in changed):
        raise _InDoubt
    if any(path.startswith("cmake/") or path == config.kernel_page for path in changed):
        builds = [(onnx_of(side.tree), Configuration(side).switches) for side in sides]
        if builds[0] != builds[1]:
            raise _InDoubt


def _compared(sides: Sequence[Includes], path: str) -> tuple[bool, list[Signature]]:
    """Whether a file's definitions may differ, and the kernels whose entries or version lists do."""
    texts = [side.read(path) for side in sides]
    lines = b"\n".join(_unshared(map(bytes.splitlines, texts)))
    if not path.endswith(CPP_FILES):
        if re.search(rb"(?m)^\s*(?:\w*REGISTER\w*\(|(?:#define .*)?ONNX_\w*KERNEL|BuildKernel)", lines):
            raise _InDoubt  # some source may include it
        return False, []
    sources = [Source(text, sides[0].tree.config) for text in texts]
    parts = _moved_or_unshared(*map(_statements, sources))
    is_new = not sides[1].locate(path.rpartition("/")[2], path)  # so its includers have changed too
    bearing = [part for part in parts if _bears(part, is_shared=not (path.endswith(SOURCES) or is_new))]
    is_policy = _ASKS_FOR_A_TYPE.search(lines) or (b'"' in lines and any(map(may_hold_policy, texts)))
    if is_policy or (bearing and any(source.tables for source in sources)):
        raise _InDoubt
    lists = [[item[2:5] for item in version_lists(side, [path])] for side in sides]
    changed_lists = lists[0] + lists[1] if b"short-list" in lines else _unshared(lists)
    listed = [Signature("", domain, operator, None, None, ()) for domain, operator, _ in changed_lists]
    return bool(bearing), listed + [signature for signature, _ in _unshared(map(_named, sources))]


def _bears(part: _Statement, *, is_shared: bool) -> bool:
    """On the kernels of its own file. Raises `_InDoubt` if it may bear on those of others."""
    if not part.body or part.head.count(b"(") > part.head.count(b")"):  # such braces are in a macro's arguments
        if is_shared and (_DEFINES.search(part.head) or _OF_TYPES.search(part.head)):
            raise _InDoubt
        return not is_shared
    is_class = _CLASS.search(part.head)
    may_be_a_helper = not is_class and not _GIVES_NO_TYPES.search(part.head) and part.body.count(b"return")
    gives_types = _OF_TYPES.search(part.body if is_class else part.head) or (
        may_be_a_helper and re.search(rb"Type|Constraint", part.head + part.body)
    )
    if _REGISTERS.search(part.body) or (gives_types and (is_shared or not part.is_private)):
        raise _InDoubt
    is_constant = _CONSTANT_BODY.fullmatch(part.body) and b"(" in part.head and not re.search(rb"\bconst\b", part.head)
    if is_constant and is_shared:
        raise _InDoubt
    return bool(gives_types or is_constant)


def _statements(source: Source) -> list[_Statement]:
    """In their order, without comments, layout, entries and declarations."""
    text, outline = source.text, source.outline
    code = with_plain_strings(source.rest, text.data)
    found: list[tuple[int, _Statement]] = []

    def add(start: int, head: bytes, body: bytes = b"", inner: Iterable[Directive] = ()) -> None:
        where = source.namespace_at(start), source.guards_at(start), *((item.name, item.body.strip()) for item in inner)
        found.append((start, _Statement(head, body, where, b"" in where[0] or head.startswith(b"static"))))

    for directive in text.directives:
        if directive.name not in CONDITIONAL:
            add(directive.start, b" ".join([b"#" + directive.name, *directive.body.split()]))
    for stretch, body in zip(outline.between_bodies(), [*outline.bodies, Span(len(code), len(code))], strict=True):
        head = b""
        for statement in re.compile(rb"[^;{}\s][^;{}]*").finditer(code, *stretch):
            head = one_line(statement[0])
            add(statement.start(), head, inner=text.directives_in(*statement.span()))
        is_table = any(body.holds(table.initializer.start) for table in source.tables)
        written = one_line(body.of(code))
        if written:
            add(body.start, head, written, () if is_table else text.directives_in(*body))
        for alias in _ALIAS.findall(written) if _CLASS.search(head) else ():
            add(body.start, alias)
    return [statement for _, statement in sorted(found, key=itemgetter(0))]


def _named(source: Source) -> Iterator[tuple[Signature, object]]:
    """Each entry and declaration, with all else that a rule may see of it."""
    for table in source.tables:
        for entry in table.entries:
            line = source.text.data[source.text.line_start(entry.start) : source.text.line_end(entry.end)]
            signature = entry.kernel.signature if entry.kernel else Signature("", "", "", None, None, ())
            yield signature, (line, entry.guards, table.namespace, table.name, table.has_sentinel)
        commented = (entry.kernel for entry in commented_entries(source, table))
        yield from ((kernel.signature, "commented out") for kernel in commented if kernel)
    yield from ((item.kernel.signature, (item.guards, item.namespace)) for item in source.declarations)


def _unshared(sides: Iterable[Iterable[Item]]) -> list[Item]:
    first, second = map(Counter, sides)
    return list((first - second) + (second - first))


def _moved_or_unshared(first: list[_Statement], second: list[_Statement]) -> list[_Statement]:
    """A call means something else once it has moved past a #define."""
    edits = SequenceMatcher(None, first, second, autojunk=False).get_opcodes()
    return [item for kind, *at in edits if kind != "equal" for item in first[at[0] : at[1]] + second[at[2] : at[3]]]
