"""The kernels that each of several states of a tree registers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

from kregmod.cpp.conditions import can_hold
from kregmod.cpp.text import show
from kregmod.kernels.comparison import files_in_question, units_of
from kregmod.kernels.definitions.model import Definition, Unknown
from kregmod.kernels.index import CodeUse, Index, Registration
from kregmod.kernels.model import Signature, family_of, short_provider
from kregmod.kernels.registry import RegisteredKernel, registered_by
from kregmod.kernels.types.calls import RegisteringCall
from kregmod.kernels.types.declarations import OWN_LISTS
from kregmod.messages import Finding, Message
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree, stem_of

NOT_COMPARED = Message(
    "not-compared",
    "refusal",
    "Code that may register kernels is not understood, so the list may lack some. A note if it has not changed.",
    "Compare it by eye, or leave the file out with `--exclude`.",
    "std::vector<BuildKernelCreateInfoFn> kernels = {",
    "static constexpr BuildKernelCreateInfoFn kernels[] = {",
)
CHANGES_MESSAGES = (NOT_COMPARED,)
_LIST_OF_TYPES = re.compile(
    rb"vector<(?:\w+::)?MLDataType>|TypeList\b|mp11::|ORT_SPECIFY_OP_KERNEL_ARG|BuildKernelDefConstraints"
)


def name_of(signature: Signature) -> Signature:
    """With its types as they are pasted."""
    return signature._replace(types=(family_of(signature).types,))


class Inventory:
    """`in_question` are the files whose definitions may differ between the states."""

    def __init__(self, label: str, index: Index, in_question: Sequence[str], changed: Set[str]) -> None:
        self.label = label
        self._changed = changed
        is_excluded = index.tree.is_excluded
        files = [file for file in index.files if not is_excluded(file.path)]
        units = units_of(index.definitions, in_question).values()
        definitions = [definition for unit in units for definition in unit.definitions]
        calls = [call for call in index.calls.read if not is_excluded(call.path)]
        self.places = [place for file in files for place in file.places]

        registering: list[Registration | CodeUse | Definition | RegisteringCall] = []
        for file in files:
            registering += [*file.registrations, *(use for use in file.uses if use.registers)]
        registering += [item for item in definitions if item.registers_itself]  # some plugins have no table
        self.kernels: dict[Signature, list[RegisteredKernel]] = defaultdict(list)
        for item in (*registering, *calls):
            if can_hold(item.guards):
                self.kernels[name_of(item.signature)].append(registered_by(item))

        by_name = defaultdict(list)
        for definition in definitions:
            by_name[name_of(definition.signature)].append(definition)
        self.kernel_defs = {name_of(call.signature): call.kernel_def for call in calls}  # those that may differ
        self.kernel_defs |= {name: index.kernel_defs.of(by_name[name]) for name in by_name.keys() & self.kernels.keys()}

        self._unread_calls = [item for item in index.calls.unread if not is_excluded(item.path)]
        self._unread = [item for item in index.unknown if not is_excluded(item.path)]
        reported = {item.path for item in self._unread}
        self._unread += [gap for unit in units for gap in unit.gaps if gap.path not in reported]
        for place in self.places:
            for directive in place.source.text.directives_in(*place.table.initializer):
                if directive.included:
                    position, cause = place.source.text.position(directive.start), show(directive.included)
                    self._unread.append(Unknown(place.path, position, "included", f"a table includes {cause}"))

    @property
    def size(self) -> int:
        return sum(map(len, self.kernels.values()))

    def may_hide(self, kernel: RegisteredKernel) -> bool:
        """Whether the file that has a kernel on another side was not read in full on this one."""
        provider, _, operator = kernel.signature[:3]
        if any(item.may_register(provider, operator) and item.path in self._changed for item in self._unread_calls):
            return True
        return any(item.path == kernel.path for item in self._unread)

    def unknown(self) -> Iterator[tuple[Finding, object]]:
        """What was not understood, each with a value that is equal in the states where that is the same."""
        for item in self._unread:
            state = self.label if item.path in self._changed else None
            yield NOT_COMPARED.at(item.path, item.position, item.explanation), (item.path, state)
        for call in self._unread_calls:
            cause = f"{short_provider(call.provider)} registers kernels here that were not read"
            yield NOT_COMPARED.at(call.path, call.position, cause), (call.path, call.code)
        for place in self.places:
            for entry in place.unknown:
                condition = f" under `{' && '.join(entry.guards)}`" if entry.guards else ""
                cause = f"the entry `{show(entry.spelling)}`{condition} names no kernel class"
                yield NOT_COMPARED.at(place.path, place.source.text.position(entry.start), cause), cause


def inventories_of(trees: dict[str, Tree]) -> dict[str, Inventory]:
    """By the labels of the trees."""
    first = Index(next(iter(trees.values())))
    indexes = [first if tree is first.tree else first.as_of(tree) for tree in trees.values()]
    changed = set().union(*map(first.tree.differing, trees.values()))
    in_question = {
        *files_in_question([index.definitions for index in indexes], changed),
        *_with_shared_types(indexes, changed),
    }
    paths = [path for path in sorted(in_question) if not first.tree.is_excluded(path)]
    return {label: Inventory(label, index, paths, changed) for label, index in zip(trees, indexes, strict=True)}


def not_understood(sides: Iterable[Inventory]) -> list[Finding]:
    """It is only a note where it is the same in every state."""
    unknown = {side.label: list(side.unknown()) for side in sides}
    numbers = [Counter(value for _, value in items) for items in unknown.values()]
    found = {}
    for label, items in unknown.items():
        for finding, value in items:
            if len({number[value] for number in numbers}) == 1:
                finding = finding._replace(severity="note", cause=f"{finding.cause}; it is the same on every side")
            else:
                finding = finding._replace(cause=f"in {label}, {finding.cause}")
            found[finding.path, finding.cause] = finding
    return sorted(found.values())


def _with_shared_types(indexes: Sequence[Index], changed: Iterable[str]) -> list[str]:
    """The files whose kernels may take their types from a list that changed."""
    index = indexes[0]
    lists = [
        path
        for path in changed
        if path.endswith(CPP_FILES) and any(_LIST_OF_TYPES.search(side.includes.text_of(path)) for side in indexes)
    ]
    stems = set(map(stem_of, lists))
    if OWN_LISTS in stems or "element_type_lists" in stems:
        return [path for path in index.definitions.paths if index.definitions.of_file(path).definitions]
    headers = [path for path in index.tree.cpp_files if path.endswith(HEADERS) and stem_of(path) in stems]
    with_lists = [path for path in headers if _LIST_OF_TYPES.search(index.includes.text_of(path))]
    return index.definitions.affected_by(with_lists)
