"""Derives the name of a hoisted table from its function."""

from __future__ import annotations

import posixpath
import re

from kregmod.plugin import Draft, Setting, Table, classes_of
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
