"""Derives the name of a hoisted table from its function, and numbers it where that name means something else."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import chain, count, filterfalse

from kregmod.cpp.outline import Namespace
from kregmod.engine.draft import Draft, headers_naming
from kregmod.kernels.model import Table
from kregmod.workspace.setting import Setting
from kregmod_codemods.naming import words_of

TABLE_NAME = Setting(
    "table-name",
    "{stem}_table",
    r"(?!\d)(\w|\{(stem|Stem|function|table)\})+",
    "an identifier in which {stem}, {Stem}, {function} and {table} may stand",
)
# A function with only these words, such as `InitializeRegistry`, does not say whose kernels it registers.
_EMPTY_WORDS = frozenset(
    {
        *("add", "build", "create", "get", "init", "initialize", "make", "populate", "register"),
        *("all", "ep", "execution", "kernel", "kernels", "op", "operator", "operators", "ops", "provider", "registry"),
    }
)
_PROVIDER_FOLDER = re.compile(r"(?:^|/)(?:providers|(contrib|training)_ops)/(\w+)/", re.ASCII)
_PROVIDER_FILE = re.compile(r"(\w+)_(?:execution_provider|kernels)\.\w+", re.ASCII)


def free_name(name: bytes, is_taken: Callable[[bytes], bool]) -> bytes:
    """With a number, if need be."""
    return next(filterfalse(is_taken, chain([name], (b"%b_%d" % (name, number) for number in count(2)))))


class FreeNames:
    """Hands out the new names of one file's tables."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._claimed: dict[bytes, set[Namespace]] = defaultdict(set)

    def claim(self, table: Table, namespace: Namespace, name: bytes) -> bytes:
        """`name`, numbered if it means something where the table or its function could see it, or be seen.

        In a merge, the name that the table has on the migrated side comes first.
        """
        is_taken = partial(self._is_taken, table, namespace)
        preferred = self._draft.outcomes[table].preferred_name
        name = preferred if preferred and not is_taken(preferred) else free_name(name, is_taken)
        self._claimed[name] |= {namespace, table.namespace}
        return name

    def _is_taken(self, table: Table, namespace: Namespace, name: bytes) -> bool:
        draft, source = self._draft, self._draft.source
        if name in source.macros.by_name or source.macros.mentions_word(name) or headers_naming(draft, name):
            return True
        offsets = set(source.mentions(name))
        for other in source.tables if offsets else ():
            if other.function and other.name == name:  # it is about to lose that name
                offsets -= {other.name_start, *(use.start for use in source.uses(other).found)}
        levels = draft.lookup.levels(namespace, table.start) + draft.lookup.levels(table.namespace, table.start)
        for home in self._claimed[name].union(map(source.namespace_at, offsets)):
            if home[: len(namespace)] == namespace or any(home in level for level in levels):
                return True
        return any(map(source.text.qualifier_before, offsets))


def classes_of(draft: Draft, table: Table) -> tuple[bytes, ...]:
    """The classes that the table's function is a member of, outermost first."""
    if table.function is None:
        return ()
    namespaces = len(draft.lookup.context(table)) - len(table.namespace)
    return table.function.qualifier[namespaces:]


def table_name(draft: Draft, table: Table) -> bytes:
    assert table.function
    classes = classes_of(draft, table)
    words = []
    for name in classes:
        words += words_of(name)
    words += words_of(table.function.name, without="register")
    if _EMPTY_WORDS.issuperset(words) and (provider := _provider_words(draft.path)):
        words = [*provider, "kernels"]
    if not words or words[0][0].isdigit():
        words.insert(0, "kernels")
    name_text = draft.config.get(TABLE_NAME).format(
        stem="_".join(_whole_words(words, draft.path)),
        Stem="".join(map(str.capitalize, words)),
        function=b"_".join((*classes, table.function.name)).decode(),
        table=table.name.decode(errors="replace"),
    )
    return name_text.encode()


def _provider_words(path: str) -> list[str]:
    """`cuda` and `contrib` for contrib_ops/cuda/; none if the path does not name a provider."""
    if folder := _PROVIDER_FOLDER.search(path):
        return words_of(f"{folder[2]}_{folder[1] or ''}".encode())
    if file := _PROVIDER_FILE.fullmatch(posixpath.basename(path)):
        return words_of(file[1].encode())
    return []


def _whole_words(words: list[str], path: str) -> list[str]:
    """Joins `web` and `gpu` where the path writes `webgpu`."""
    known = set(re.findall(r"[a-z0-9]+", path))
    joined = []
    start = 0
    while start < len(words):
        end = len(words)
        while end > start + 1 and "".join(words[start:end]) not in known:
            end -= 1
        joined.append("".join(words[start:end]))
        start = end
    return joined
