"""Derives the name of a hoisted table from its function."""

from __future__ import annotations

from kregmod.plugin import Draft, Setting, Table, classes_of
from kregmod_codemods.naming import words_of

TABLE_NAME = Setting(
    "table-name",
    "{stem}_table",
    r"(?!\d)(\w|\{(stem|Stem|function|table)\})+",
    "an identifier in which {stem}, {Stem}, {function} and {table} may stand",
)


def table_name(draft: Draft, table: Table) -> bytes:
    assert table.function
    classes = classes_of(draft, table)
    words = []
    for name in classes:
        words += words_of(name)
    words += words_of(table.function.name, without="register")
    if not words or words[0][0].isdigit():
        words.insert(0, "kernels")
    name_text = draft.config.get(TABLE_NAME).format(
        stem="_".join(words),
        Stem="".join(map(str.capitalize, words)),
        function=b"_".join((*classes, table.function.name)).decode(),
        table=table.name.decode(errors="replace"),
    )
    return name_text.encode()
