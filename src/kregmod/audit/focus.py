"""Which operators a change can bear on, so that `audit --base` reads no others. In doubt, it bears on all."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from kregmod.audit.type_policies import may_hold_policy
from kregmod.cpp.includes import Includes
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.text import Span, Unreadable, with_plain_strings
from kregmod.kernels.definitions.model import RECIPES
from kregmod.kernels.index import Focus, Index
from kregmod.kernels.model import Signature
from kregmod.kernels.opsets import NHWC_SCHEMAS, onnx_of
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_entries
from kregmod.kernels.types.declarations import Configuration
from kregmod.kernels.version_lists import version_lists
from kregmod.workspace.tree import CPP_FILES, HEADERS, SOURCES, Tree, matches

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
       | (?: \A | \) [ ]? ) (?!TEST) [A-Z][A-Z0-9_]{2,} \b           # a macro call
    """,
    re.VERBOSE,
)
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
    parts = _unshared(map(_parts, sources))
    is_new_header = path.endswith(HEADERS) and not texts[1]  # whatever includes it has changed too
    bearing = [part for part in parts if _bears(part, is_shared=not (path.endswith(SOURCES) or is_new_header))]
    is_policy = _ASKS_FOR_A_TYPE.search(lines) or (b'"' in lines and any(map(may_hold_policy, texts)))
    if is_policy or (bearing and any(source.tables for source in sources)):
        raise _InDoubt
    lists = _unshared((item[2:5] for item in version_lists(side, [path])) for side in sides)
    listed = [Signature("", domain, operator, None, None, ()) for domain, operator, _ in lists]
    return bool(bearing), listed + [signature for signature, _ in _unshared(map(_named, sources))]


def _bears(part: _Statement, *, is_shared: bool) -> bool:
    """On the kernels of its own file. Raises `_InDoubt` if it may bear on those of others."""
    if not part.body or part.head.count(b"(") > part.head.count(b")"):  # such braces are in a macro's arguments
        defines = bool(_DEFINES.search(part.head) or _OF_TYPES.search(part.head))
        if defines and is_shared:
            raise _InDoubt
        return defines
    gives_types = _OF_TYPES.search(part.body if _CLASS.search(part.head) else part.head)
    if _REGISTERS.search(part.body) or (gives_types and (is_shared or not part.is_private)):
        raise _InDoubt
    is_constant = _CONSTANT_BODY.fullmatch(part.body) and b"(" in part.head and not re.search(rb"\bconst\b", part.head)
    if is_constant and is_shared:
        raise _InDoubt
    return bool(gives_types or is_constant)


def _parts(source: Source) -> Iterator[_Statement]:
    """Without comments, layout, entries and declarations."""
    text, outline = source.text, source.outline
    code = with_plain_strings(source.rest, text.data)

    def where(offset: int) -> object:
        return source.namespace_at(offset), source.guards_at(offset)

    for directive in text.directives:
        if directive.name not in CONDITIONAL:
            yield _Statement(b" ".join([b"#" + directive.name, *directive.body.split()]), b"", where(directive.start))
    for stretch, body in zip(outline.between_bodies(), [*outline.bodies, Span(0, 0)], strict=True):
        head = b""
        for statement in re.compile(rb"[^;{}\s][^;{}]*").finditer(code, *stretch):
            inner = [(item.name, item.body.strip()) for item in text.directives_in(*statement.span())]
            head = b" ".join(statement[0].split())
            yield _Statement(head, b"", (where(statement.start()), *inner))
        is_table = any(body.holds(table.initializer.start) for table in source.tables)
        inner = [] if is_table else [(item.name, item.body.strip()) for item in text.directives_in(*body)]
        written = b" ".join(code[slice(*body)].split())
        is_private = b"" in source.namespace_at(body.start) or head.startswith(b"static")
        yield _Statement(head, written, (where(body.start), *inner), is_private)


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
