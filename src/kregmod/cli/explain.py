"""explain."""

from collections.abc import Iterable, Iterator
from textwrap import indent

import click

from kregmod.cli.common import say
from kregmod.engine.codemod import Codemod, installed_codemods
from kregmod.messages import KregmodError, Message
from kregmod.report.catalogue import all_messages
from kregmod.report.text import table_lines
from kregmod.workspace.settings import suggestion


def _names() -> list[str]:
    return [*(codemod.name for codemod in installed_codemods()), *all_messages()]


def _completions(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in _names() if name.startswith(typed)]


def _example(item: Codemod | Message) -> list[str]:
    return ["", "Before:", indent(item.before.rstrip(), "    "), "", "After:", indent(item.after.rstrip(), "    ")]


@click.command()
@click.argument("name", required=False, shell_complete=_completions)
def explain(name: str | None) -> None:
    """Describe a codemod or a message code, or list them all."""
    codemods = {codemod.name: codemod for codemod in installed_codemods()}
    messages = all_messages()
    if name is None:
        say(_index("CODEMOD", codemods.items()))
        say(["", *_index("MESSAGE", sorted(messages.items()))])
    elif codemod := codemods.get(name):
        codes = ", ".join(message.code for message in codemod.messages) or "none"
        say([f"{name}: {codemod.summary}", *_example(codemod), "", f"Messages: {codes}"])
    elif message := messages.get(name):
        say([f"{name} ({message.severity}): {message.summary}", message.remedy, *_example(message)])
    else:
        raise KregmodError(f"`kregmod explain` lists no codemod or message called '{name}'{suggestion(name, _names())}")


def _index(heading: str, items: Iterable[tuple[str, Codemod | Message]]) -> Iterator[str]:
    return table_lines([(heading, ""), *((name, item.summary) for name, item in items)])
