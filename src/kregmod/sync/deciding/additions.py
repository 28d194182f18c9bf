"""Finds the table, the guards and the class name for a kernel that is to get an entry."""

from __future__ import annotations

from kregmod.cpp.conditions import Guards, beyond, can_hold, implies, spelled
from kregmod.cpp.text import WORD, show
from kregmod.kernels.comparison import guards_of
from kregmod.kernels.definitions.build import generated_from, granted_by_folder
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.model import Kernel
from kregmod.kernels.provider import Place, Registration
from kregmod.kernels.signature import short_provider
from kregmod.messages import Message
from kregmod.sync import messages
from kregmod.sync.deciding.build_guards import BuildGuards
from kregmod.sync.deciding.guard_meaning import GuardMeaning
from kregmod.sync.deciding.tables import TableChoice
from kregmod.sync.steps import Addition


class Declined(Exception):
    """The kernel gets no entry."""

    def __init__(self, message: Message, cause: str) -> None:
        super().__init__(message, cause)
        self.message = message
        self.cause = cause


class Additions:
    def __init__(self, index: Index, choice: TableChoice, build_guards: BuildGuards) -> None:
        self._index = index
        self._choice = choice
        self._build_guards = build_guards
        self._meaning = GuardMeaning(index)

    def fresh(self, definitions: list[Definition]) -> Addition:
        """For a kernel that takes no other's place."""
        definition = definitions[0]
        guards = guards_of(definitions)
        self._rule_out_hidden_entries(definition)
        for place, entry in self._index.commented(definition):
            if definition.namespace in place.namespaces:
                return self._with_build_guards(place, definition, guards)._replace(commented=entry)
        uses = self._index.operator_uses(definition)
        if uses and not self._index.siblings(definition):
            cause = f"code registers the operator's other kernels, at {uses[0].path}:{uses[0].position[0]}"
            raise Declined(messages.NOT_SYNCED, cause)
        return self._with_build_guards(self._table(definition, guards), definition, guards)

    def _with_build_guards(self, place: Place, definition: Definition, guards: Guards) -> Addition:
        relative = self._generated_relative(place, definition)
        if relative and can_hold(relative):
            return self._addition(place, definition, relative, known=relative)
        build_guards = self._build_guards.guards(definition, place)
        if not can_hold(build_guards + guards):
            build_guards = ()
        return self._addition(place, definition, build_guards + guards, known=build_guards)

    def _generated_relative(self, place: Place, definition: Definition) -> Guards:
        """For a kernel that the build generates, the guards of its entry for another opset say more than its own."""
        is_generated = bool(generated_from(definition.signature.provider))
        if not is_generated or definition in self._index.definitions.of_file(definition.path).definitions:
            return ()
        for item in self._index.siblings(definition):
            if item.table is place.table and item.signature.types == definition.signature.types:
                return item.entry.guards
        return ()

    def successor(self, entry: Registration, before: list[Definition], after: list[Definition]) -> Addition:
        """For a kernel that takes the place of `entry`. Guards that the entry has of its own accord stay."""
        definition = after[0]
        place = self._index.places[entry.table]
        if not can_hold(entry.entry.guards):  # switched off on purpose, as by `#if 0`
            own = entry.entry.guards[len(place.table.guards) :]
            return Addition(place, definition, self._kernel(place, definition), own)
        old = guards_of(before) if before else ()
        new = guards_of(after)
        dropped = beyond(old, new)
        guards = _without(entry.entry.guards, dropped, old) + beyond(new, _other_than(old, dropped))
        is_in_reach = definition.namespace in place.namespaces and can_hold(guards + place.table.guards)
        if not is_in_reach or _without(place.table.guards, dropped, old) != place.table.guards:
            place = self._table(definition, guards)
        return self._addition(place, definition, guards, known=entry.entry.guards)

    def _rule_out_hidden_entries(self, definition: Definition) -> None:
        provider, _, operator = definition.signature[:3]
        has_siblings = bool(self._index.siblings(definition))
        unread = self._index.unread_for(provider, operator if has_siblings else "")
        unread += [
            item.path for item in self._index.calls.unread if item.operators and item.may_register(provider, operator)
        ]
        if unread:
            cause = f"its entry, its table or a rival may be in {unread[0]}, which was not understood"
            raise Declined(messages.NOT_SYNCED, cause)
        for place in self._index.tables_for(provider):
            for entry in place.unknown:
                if operator.encode() in WORD.findall(entry.spelling):
                    cause = f"`{show(entry.spelling)}` in {place} is not understood, and may register it"
                    raise Declined(messages.NOT_SYNCED, cause)

    def _table(self, definition: Definition, guards: Guards) -> Place:
        places = self._choice.candidates(definition, guards)
        if len(places) == 1:
            return places[0]
        if places:
            raise Declined(messages.AMBIGUOUS_TABLE, f"it fits {' and '.join(map(str, places))}")
        namespace = show(b"::".join(definition.namespace)) or "the global namespace"
        provider = short_provider(definition.signature.provider) or "its provider"
        raise Declined(messages.NO_TABLE, f"it is defined in {namespace}, where {provider} has no table for it")

    def _addition(self, place: Place, definition: Definition, guards: Guards, known: Guards = ()) -> Addition:
        if not can_hold(guards + place.table.guards):
            raise Declined(messages.NOT_SYNCED, f"it is defined under `{spelled(guards)}`, where {place} is off")
        granted = _other_than(granted_by_folder(place.path), known)
        guards = _other_than(beyond(guards, place.table.guards), granted)
        if cause := self._meaning.difference(beyond(guards, known), definition.path, place):
            raise Declined(messages.NOT_SYNCED, cause)
        return Addition(place, definition, self._kernel(place, definition), guards)

    def _kernel(self, place: Place, definition: Definition) -> Kernel:
        """A plugin's macros close every range, but its table writes a single opset without the end."""
        signature = definition.signature
        options = [definition.kernel]
        only_opset = signature.since if signature.since == signature.until else None
        if only_opset is not None and b"VERSIONED_" in definition.kernel.macro:
            arguments = definition.kernel.arguments.split(b",")
            arguments.remove(b"%d" % only_opset)
            macro = definition.kernel.macro.replace(b"VERSIONED_", b"")
            shorter = place.source.macros.kernel(macro, b",".join(arguments), place.table.start)
            if shorter:
                options.insert(0, shorter[1])
        for kernel in options:
            if self._index.names(kernel, place.path, definition):
                return kernel
        raise Declined(messages.NOT_SYNCED, f"the macros of {place.path} would give its class another name")


def _without(guards: Guards, dropped: Guards, old: Guards) -> Guards:
    """Less those that only repeated a guard which the definition has lost."""
    if not dropped:
        return guards
    rest = _other_than(old, dropped)
    kept = []
    for guard in guards:
        if implies(rest, (guard,)) or not implies(old, (guard,)):
            kept.append(guard)
    return tuple(kept)


def _other_than(guards: Guards, unwanted: Guards) -> Guards:
    return tuple(guard for guard in guards if guard not in unwanted)
