"""verify takes no orders from the change that it judges: the settings and what it runs come from the base."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from kregmod.engine.codemod import ScriptCodemod, installed_codemods
from kregmod.engine.readers import is_script
from kregmod.messages import KregmodError
from kregmod.verify.results import CommandResult, FileResult
from kregmod.workspace.memo import remembered
from kregmod.workspace.settings import Config, config_file, load_config, tree_settings
from kregmod.workspace.tree import CPP_FILES, Tree, matches

_SETTINGS_FILES = ("kregmod.toml", "pyproject.toml")
_ALLOW = "read that, and pass --run-changed-scripts to run it"


class Trust:
    """Unless `runs_changed`, a program sees the base with only the change's C++ files and kregmod's own patches."""

    def __init__(self, tree: Tree, base: Tree, *, runs_changed: bool) -> None:
        self.tree = tree
        self.base = base
        self.changed = tree.differing(base)
        self._runs_changed = runs_changed
        self._new_config = tree.config
        self._old_config = _settings_of_base(tree, base)

        orders = self._new_config if runs_changed else self._old_config
        self.reader = orders.registration_reader
        self.commands = list(dict.fromkeys((*self._old_config.reader_commands, *orders.reader_commands)))

    def judging_config(self) -> Config:
        """The base's settings. A file is left out only if the change excludes it too."""
        both = [pattern for pattern in self._new_config.exclude if pattern in self._old_config.exclude]
        return replace(self._old_config, exclude=tuple(both), origin=self._new_config.origin)

    def unused_settings(self) -> list[str]:
        used = ("reader-commands", "registration-reader") if self._runs_changed else ()
        names = {key: attrgetter(key.replace("-", "_")) for key in tree_settings() if key not in used}
        return [key for key, value in names.items() if value(self._old_config) != value(self._new_config)]

    def hidden_by_settings(self) -> list[FileResult]:
        """With other words to look for, the change's settings may find tables that the base's do not."""
        words = self._new_config.vocabulary - self._old_config.vocabulary
        reasons = [f"only the change's settings look for `{word.decode()}`" for word in sorted(words)]
        return [FileResult(_SETTINGS_FILES[0], "unknown", reasons=reasons)] if words else []

    def find(self, script: str) -> str | None:
        """The path of a script in the base, or else in the change."""
        for path in (*self.base.files, *sorted(self.changed)) if script else ():
            if path.endswith(".py") and matches(path, [script]):
                return path
        return None

    def trees(self) -> tuple[Tree, Tree]:
        """The base and the change, as programs may see them."""
        if self._runs_changed:
            new_scripts = [path for path in self.changed.difference(self.base.files) if self._is_script(path)]
            return self.base.with_texts({path: self.tree.read(path) for path in new_scripts}), self.tree
        texts = {
            path: self.tree.read(path) for path in self.changed if path.endswith(CPP_FILES) or self._is_own_patch(path)
        }
        return self.base, self.base.with_texts(texts)

    def _is_script(self, path: str) -> bool:
        return is_script(path, self.tree.read(path) or self.base.read(path) or b"")

    @remembered
    def _is_own_patch(self, path: str) -> bool:
        """Whether the change's script is the base's with kregmod's patch, or with that patch taken back."""
        old, new = self.base.read(path), self.tree.read(path)
        if old is None or new is None:
            return False
        return _is_patched(path, old, new, self._old_config, self._new_config) or _is_patched(
            path, new, old, self._old_config
        )

    def unrun_commands(self) -> list[CommandResult]:
        """What only the change's settings ask for."""
        wanted = list(self._new_config.reader_commands)
        reader = self._new_config.registration_reader
        if reader != self.reader and self.find(reader):
            wanted.append(reader)
        reasons = [f"not run, since only the change's settings name it; {_ALLOW}"]
        return [CommandResult(command, "unknown", reasons) for command in wanted if command not in self.commands]

    def unrun(self, command: str, paths: Iterable[str]) -> CommandResult | None:
        """The result for a program that may use one of these files, if that is a script which the change has edited."""
        for path in () if self._runs_changed else sorted(self.changed.intersection(paths)):
            if self._is_script(path) and not self._is_own_patch(path):
                return CommandResult(command, "unknown", [f"not run, since the change edits {path}; {_ALLOW}"])
        return None


def _settings_of_base(tree: Tree, base: Tree) -> Config:
    """A file that `--config` names outside the tree is the reviewer's own."""
    origin = tree.config.origin
    names: Sequence[str] = _SETTINGS_FILES
    is_own = origin is not None and origin.resolve() == config_file(tree.root)
    if origin and not is_own:
        names = [os.path.relpath(origin.resolve(), tree.root).replace(os.sep, "/")]
    is_ignored = origin and is_own and origin.name not in base.files
    if tree.differing(base).isdisjoint(names) and not is_ignored:
        return tree.config

    def read(file: Path) -> bytes | None:
        name = file.name if is_own or origin is None else names[0]
        return base.read(name) if name in base.files else None

    try:
        return load_config(config_file(tree.root, read) if is_own or origin is None else origin, read=read)
    except KregmodError as error:
        raise KregmodError(f"in the base, {str(error).replace(str(tree.root) + os.sep, '')}") from None


def _is_patched(path: str, data: bytes, result: bytes, *configs: Config) -> bool:
    """Line endings do not count, since git may change them."""
    return any(
        codemod.patch(data, config).splitlines() == result.splitlines()
        for codemod in installed_codemods()
        for config in configs
        if isinstance(codemod, ScriptCodemod) and codemod.inspect(path, data, config).patches
    )
