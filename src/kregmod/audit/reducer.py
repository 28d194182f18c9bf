"""How ONNX Runtime's line-based registration reader would fare with each entry. The script is not run."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.audit import messages
from kregmod.audit.observation import Observation, about
from kregmod.cpp.text import Text
from kregmod.engine.scripts import Script, find_scripts
from kregmod.kernels.index import Provider, Registration
from kregmod.messages import Message
from kregmod.workspace.patterns import matches
from kregmod.workspace.tree import Tree

_LINE_ENDS = (b");", b")>", b")>,", b")>,};", b")>};")  # where the reader takes an entry to end
_MOST_TYPES = 2


def registration_readers(tree: Tree) -> list[Script]:
    """The scripts with which the tree's reduced builds read provider files."""
    name = tree.config.registration_reader
    return [script for script in find_scripts(tree, ()) if name and matches(script.path, [name])]


def reader_problems(provider: Provider, reader: Script) -> Iterator[Observation]:
    for item in provider.registrations:
        problem = _problem(provider.source.text, provider.source.template, item, reader)
        if problem:
            message, words = problem
            yield about(message, item.path, item.position, f"{reader.path} {words}", item.signature)


def _problem(text: Text, template: bytes, item: Registration, reader: Script) -> tuple[Message, str] | None:
    entry, macro = item.entry, item.kernel.macro
    if entry.wrapper or entry.alias:
        return messages.READER_BLIND, f"cannot see entries behind {'wrapper' if entry.wrapper else 'alias'} macros"
    opening = b"%b<%b%b" % (template, b"class " if entry.keyword else b"", macro)
    if not (text.starts_line(entry.start) and text.data.startswith(opening, entry.start)):
        return messages.READER_BLIND, "cannot see entries that do not start a line in the usual spelling"
    if entry.keyword and reader.report.patches:
        return messages.READER_BLIND, "has not been patched, and cannot see inlined entries"
    rest = text.data[entry.end : text.line_end(entry.end)].rstrip()
    if not (b")>" + rest).endswith(_LINE_ENDS) or rest.strip(b",};") or text.comments_in(entry.start, entry.end):
        return messages.READER_MISREADS, "misreads entries with a comment or more code on their line"
    if len(item.signature.types) > _MOST_TYPES and macro not in reader.data:
        return messages.READER_BLIND, f"does not know {macro.decode()}"
    return None
