"""Every message that kregmod and the installed codemods can give."""

from kregmod import changes, page
from kregmod.audit.run import audit_messages, messages_of
from kregmod.bump import behind
from kregmod.engine.codemod import installed_codemods
from kregmod.merge.history import MIGRATED_BY_HAND
from kregmod.messages import Message
from kregmod.messages.engine import ENGINE_MESSAGES
from kregmod.sync import steps


def all_messages() -> dict[str, Message]:
    messages = [*ENGINE_MESSAGES, *audit_messages(), MIGRATED_BY_HAND]
    messages += messages_of(*map(vars, (steps, page, behind, changes)))
    for codemod in installed_codemods():
        messages += codemod.messages
    return {message.code: message for message in messages}
