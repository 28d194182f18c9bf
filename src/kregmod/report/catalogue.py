"""Every message that kregmod and the installed codemods can give."""

from __future__ import annotations

from kregmod.audit.messages import AUDIT_MESSAGES
from kregmod.changes.messages import CHANGES_MESSAGES
from kregmod.engine.recipe import installed_codemods
from kregmod.messages import Message
from kregmod.messages.engine import ENGINE_MESSAGES
from kregmod.page.messages import PAGE_MESSAGES
from kregmod.sync.messages import SYNC_MESSAGES
from kregmod_codemods.bump.messages import BUMP_MESSAGES


def all_messages() -> dict[str, Message]:
    messages = [*ENGINE_MESSAGES, *AUDIT_MESSAGES, *SYNC_MESSAGES, *CHANGES_MESSAGES, *PAGE_MESSAGES, *BUMP_MESSAGES]
    for codemod in installed_codemods():
        messages += codemod.messages
    return {message.code: message for message in messages}
