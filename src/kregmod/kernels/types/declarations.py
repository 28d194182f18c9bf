"""Finds what a name in a builder stands for: a macro, an alias, a variable or a function at namespace scope."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial
from itertools import filterfalse
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, Undecided, all_of, macros_tested, satisfy
from kregmod.cpp.expansion import Expander
from kregmod.cpp.includes import PARSES_KEPT, Includes
from kregmod.cpp.macros import Macro
from kregmod.cpp.outline import Outline
from kregmod.cpp.text import WORD, Unreadable, blank, show, squeeze, with_plain_strings, word_offsets
from kregmod.cpp.tokens import call_arguments, level_end, punctuation
from kregmod.workspace.grouping import by_key
from kregmod.workspace.memo import remembered, remembered_lately
from kregmod.workspace.tree import SOURCES, stem_of

_SWITCHES = ("DISABLE_", "ENABLE_", "USE_", "ORT_", "BUILD_")  # a build sets these only on request
_OFF = ("SHARED_PROVIDER", "MLAS_F16VEC_INTRINSICS_SUPPORTED")  # MLAS has these intrinsics on Arm alone
_SECTION = re.compile(r"## Operators implemented by (\w+)ExecutionProvider")
_CMAKE_FILE = re.compile(r"cmake/(CMakeLists\.txt|[^/]*\.cmake)")
_COMMAND = re.compile(r'(?m)^\s*(\w+)\s*\(\s*((?:"[^"]*"|[^()"])*)')
_OPTION = re.compile(r'onnxruntime_(\w+)\s+"[^"]*"\s+ON(?:\s+"onnxruntime_(\w+)"\s+OFF)?\s*')
UNDECIDED = b"?"  # stands in for code under a guard that the configuration does not settle
TYPE_CONTROL = re.compile(rb"ORT_(?:SPECIFY_)?OP_KERNEL_ARG_\w+")  # these are read by their arguments
OWN_LISTS = "data_types"  # the file that defines DataTypeImpl::AllTensorTypes() and its like
_SPECIALIZED = re.compile(rb"\s*template\s*<")
_DEFINES = re.compile(rb"[={]|\(.*\}\Z", re.DOTALL)  # what follows the name of a variable or a function
_BUDGET = 256 * 1024


class Configuration:
    """A switch is on if CMake defines it by default, and off if neither CMake nor a header may. The rest is unknown.

    The `documented-macros` have the last word.
    """

    def __init__(self, includes: Includes) -> None:
        tree = includes.tree
        self._includes = includes
        providers = frozenset(f"USE_{name.upper()}" for name in _SECTION.findall(tree.text(tree.config.kernel_page)))
        options, defined = _read_cmake(tuple(map(tree.text, filter(_CMAKE_FILE.fullmatch, tree.files))), providers)
        self._unsettled = options | (defined[None] - defined[False])
        self._values: dict[str, int | None] = dict.fromkeys(providers | defined[True], 1)
        for macro in tree.config.documented_macros:
            name, _, number = macro.partition("=")
            self._values[name.removeprefix("!")] = None if name.startswith("!") else int(number or 1)

    @property
    def switches(self) -> object:
        """Equal for two trees whose builds set the same macros."""
        return self._values, self._unsettled

    @remembered
    def holds(self, guards: Guards) -> bool | None:
        """None if that depends on an unknown macro."""
        condition = all_of(guards)
        others = macros_tested(condition) - self._unsettled
        off = [name for name in others if name.startswith(_SWITCHES) and name.encode() not in self._includes.definers]
        given = dict.fromkeys((*off, *_OFF)) | self._values
        with suppress(Undecided):
            can_hold, can_fail = (satisfy(case, given) is not None for case in (condition, f"!({condition})"))
            return None if can_hold and can_fail else can_hold
        return None


@lru_cache(maxsize=1)  # two states of a tree nearly always have the same scripts
def _read_cmake(scripts: tuple[str, ...], providers: frozenset[str]) -> tuple[set[str], dict[bool | None, set[str]]]:
    """The options that are on, and the macros that follow."""
    commands = [(name.lower(), text) for script in scripts for name, text in _COMMAND.findall(script)]
    options = {*providers, *_options_on(commands, providers)}
    return options, _defined(commands, options)


def _options_on(commands: list[tuple[str, str]], providers: frozenset[str]) -> Iterator[str]:
    for name, arguments in commands:
        option = _OPTION.fullmatch(arguments) if name.endswith("option") else None
        if option and option[2] in (None, *providers):
            yield option[1]


def _defined(commands: list[tuple[str, str]], options: set[str]) -> dict[bool | None, set[str]]:
    """The macros that CMake defines, by whether it does so by default; None if that is not known.

    It does under an `if` that tests an option with the macro's name but for its first word:
    `onnxruntime_USE_CUDA_NHWC_OPS` gives `ENABLE_CUDA_NHWC_OPS`. A test of the toolchain in between is taken to pass.
    """
    conditions: list[str] = []
    found: dict[bool | None, set[str]] = {True: set(), False: set(), None: set()}
    for name, arguments in commands:
        if name in ("elseif", "else", "endif"):
            del conditions[-1:]
        if name in ("if", "elseif", "else"):
            conditions.append(arguments.strip() if name != "else" else "")
        macros = re.findall(r"\w+" if name.endswith("compile_definitions") else r"-D(\w+)", arguments)
        tested = [set(re.findall(r"(?<!NOT )onnxruntime_(\w+)", text)) for text in conditions if macros]
        is_off = any(names and options.isdisjoint(names) for names in tested)
        subjects = {text.split("_", 2)[-1] for text in conditions if text.removeprefix("onnxruntime_") in options}
        for macro in macros:
            is_on = macro.partition("_")[2] in subjects
            found[False if is_off else is_on or None].add(macro)
    return found


class NotKnown(Exception):
    """The text says what kregmod could not read."""


class NamedCode(NamedTuple):
    path: str
    head: bytes  # what stands before the name
    rest: bytes  # from the name to the end of the statement or the function
    start: int
    scope: tuple[bytes, ...] = ()  # its namespaces, and its class if it is a member


@contextmanager
def _reading(subject: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as problem:
        raise NotKnown(f"{problem.path or subject}, since {problem.cause}") from None


class NameFinder:
    def __init__(self, includes: Includes, configuration: Configuration) -> None:
        self._includes = includes
        self._configuration = configuration

    @remembered
    def _uses(self, path: str, using: bytes) -> bool:
        return re.search(using, self._includes.text_of(path)) is not None

    @remembered_lately(PARSES_KEPT)
    def code(self, path: str) -> tuple[bytes, Outline]:
        """A file's code as the configuration compiles it."""
        with _reading(path):
            file, outline = self._includes.parse(path), self._includes.outline(path)
        code = bytearray(with_plain_strings(file.text.code, file.text.data))
        for conditional in file.conditionals:
            for _, body in conditional.branches():
                holds = self._configuration.holds(file.build_guards_at(body.start))
                before = file.text.previous_code(conditional.span.start)
                is_inside = before > 0 and not file.text.code.endswith((b";", b"{", b"}", b")"), 0, before)
                if holds is False:
                    blank(code, *body)
                elif holds is None and body.start < body.end and (is_inside or outline.body_at(body.start)):
                    code[body.start : body.start + 1] = UNDECIDED
        return bytes(code), outline

    @remembered
    def in_file(self, path: str, name: bytes) -> list[NamedCode]:
        """The definitions of a name."""
        code, outline = self.code(path)
        found = []
        for start in filterfalse(outline.body_at, word_offsets(code, name)):
            head = code[outline.statement_start(start) : start]
            rest = code[start : statement_end(code, start)]
            is_used = b"=" in head.rpartition(b">")[2] or head.count(b"(") != head.count(b")") or not head.strip()
            after = rest[len(name) :].lstrip()
            is_specialized = after.startswith(b"<") and _SPECIALIZED.match(head) and not is_used
            if is_specialized or (b"typedef" in head and after == b";"):
                raise NotKnown(f"`{show(name)}`, which is specialized or a typedef")
            if not is_used and _DEFINES.match(after):
                if not self._configuration.holds(self._includes.parse(path).build_guards_at(start)):
                    raise NotKnown(f"`{show(name)}`, whose #if `documented-macros` does not settle")
                owners = WORD.findall(outline.text.qualifier_before(start))
                found.append(NamedCode(path, head, rest, start, (*filter(None, outline.namespace_at(start)), *owners)))
        return found

    def _member_aliases(self, path: str, owner: bytes, name: bytes) -> Iterator[NamedCode]:
        """`using name = ...;` directly in the class `owner`."""
        code, outline = self.code(path)
        for alias in re.finditer(rb"using(?<!\wusing)\s+(%b\s*=[^;]*;)" % name, code):
            start, body = alias.start(1), outline.body_at(alias.start())
            is_directly = body and level_end(code, start, b"{}") == body.end - 1
            if body and is_directly and re.match(rb"(?:class|struct)\s+%b\b" % owner, outline.head(body).of(code)):
                yield NamedCode(path, b"using", alias[1], start, (*filter(None, outline.namespace_at(start)), owner))

    @remembered
    def find(self, path: str, name: bytes, qualifier: bytes) -> NamedCode:
        """The one definition in the file and its headers, else in the sources beside those."""
        scope = tuple(WORD.findall(qualifier))
        for paths in self._places(path, name, scope):
            files = self._includes.naming(paths, name)
            owners = self._includes.naming(files, scope[-1]) if scope else []
            members = [item for other in owners for item in self._member_aliases(other, scope[-1], name)]
            found = members or [item for other in files for item in self.in_file(other, name)]
            if len(found) > 1:
                raise NotKnown(f"`{show(name)}`, which has several definitions")
            if found and self._is_in_sight(path, found[0], scope):
                return found[0]
            if found:
                break
        raise NotKnown(f"`{show(qualifier + name)}`")

    def _is_in_sight(self, path: str, named: NamedCode, qualifier: tuple[bytes, ...]) -> bool:
        """The qualifier must end its scope, and the rest of that be a namespace that the file is in or uses."""
        rest = named.scope[: len(named.scope) - len(qualifier)]
        _, outline = self.code(path)
        is_open = any(tuple(filter(None, block.path))[: len(rest)] == rest for block in outline.blocks)
        using = rb"using\b(?<!\wusing)[^;=]*\b%b(?:::%b)?;" % (b"".join(rest[-1:]), WORD.findall(named.rest)[0])
        unit = (path, *self._includes.reachable(path))
        is_used = not rest or is_open or path == named.path or any(self._uses(other, using) for other in unit)
        return (*rest, *qualifier) == named.scope and is_used

    def _places(self, path: str, name: bytes, scope: tuple[bytes, ...]) -> Iterator[list[str]]:
        if b"DataTypeImpl" in scope:
            yield self._sources[OWN_LISTS]
        headers = self._headers_naming(path, name)
        yield [path, *headers]
        yield [source for header in headers for source in self._sources[stem_of(header)]]

    def _headers_naming(self, path: str, name: bytes) -> list[str]:
        return self._includes.naming(self._includes.reachable(path), name)

    def prototypes(self, path: str, name: bytes) -> bytes:
        """The code of the headers that may give a function its default arguments."""
        return b" ".join(self.code(header)[0] for header in self._headers_naming(path, name))

    @cached_property
    def _sources(self) -> dict[str, list[str]]:
        return by_key((stem_of(path), path) for path in self._includes.tree.ending_in(SOURCES))

    def specified_types(self, path: str, key: bytes) -> NamedCode:
        """The call that gives an operator's argument its default types. `key` has the arguments that say which."""
        for other in [path, *self._headers_naming(path, key.split(b",")[2])]:
            code, _ = self.code(other)
            for macro in re.finditer(rb"\bORT_SPECIFY_OP_KERNEL_ARG_DEFAULT_\w+", code):
                call = call_arguments(code, macro.end())
                written = squeeze(b",".join(call.arguments)) if call else b""
                if written.startswith(key + b","):
                    return NamedCode(other, b"", written[len(key) + 1 :], macro.start())
        raise NotKnown(f"the default types of {show(key)}")

    @remembered
    def expanded(self, path: str, text: bytes) -> bytes:
        with _reading("a macro"):
            return Expander(_BUDGET).expand(text, partial(self._macro, path))

    @remembered
    def _macro(self, path: str, name: bytes) -> Macro | None:
        if (b"_" not in name and not name.isupper()) or TYPE_CONTROL.match(name) or b"_IF_ERROR" in name:
            return None
        includes = self._includes
        files = (
            sorted(includes.definers[name].intersection(includes.reachable(path))) if name in includes.definers else []
        )
        files += [path] if any(macro.name == name for macro in includes.skim(path).macros) else []
        macros = [macro for file in files for macro in includes.macros_in(file) if macro.name == name]
        found = {}
        for macro in macros:
            holds = self._configuration.holds(macro.guards)
            if holds is None:
                raise NotKnown(f"`{show(name)}`, whose #if `documented-macros` does not settle")
            if holds and macro.body is not None:
                found[macro.directive] = macro
        if len(found) > 1:
            raise NotKnown(f"`{show(name)}`, which has several definitions")
        return next(iter(found.values()), None)


def statement_end(code: bytes, start: int) -> int:
    """After the `;`, or after the brace that closes a block or a function's body."""
    for offset, sign, depth in punctuation(code, start, len(code), b"(){}"):
        is_block = sign == b"}" and depth == 0 and not re.match(rb"\s*[;(,]", code[offset + 1 : offset + 80])
        if depth < 0 or (sign == b";" and depth == 0) or is_block:
            return offset + 1
    return len(code)
