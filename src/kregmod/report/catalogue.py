"""Every message that kregmod and the installed codemods can give."""

from kregmod.audit.run import audit_messages
from kregmod.bump.behind import BUMP_MESSAGES
from kregmod.changes import NOT_COMPARED
from kregmod.engine.codemod import installed_codemods
from kregmod.merge.history import MIGRATED_BY_HAND
from kregmod.messages import Message
from kregmod.messages.engine import ENGINE_MESSAGES
from kregmod.page import PAGE_MESSAGES
from kregmod.sync.steps import SYNC_MESSAGES


def all_messages() -> dict[str, Message]:
    messages = [*ENGINE_MESSAGES, *audit_messages(), *SYNC_MESSAGES, *PAGE_MESSAGES, *BUMP_MESSAGES]
    messages += [NOT_COMPARED, MIGRATED_BY_HAND]
    for codemod in installed_codemods():
        messages += codemod.messages
    return {message.code: message for message in messages}
