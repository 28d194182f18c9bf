"""verify takes no orders from the change that it judges: the settings and what it runs come from the base."""

import os
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from kregmod.engine.codemod import ScriptCodemod, installed_codemods
from kregmod.engine.readers import is_script
from kregmod.messages import KregmodError
from kregmod.verify.results import FileResult, ScriptResult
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
        self._new = tree.config
        self._old = self._settings_of_base()

        orders = self._new if runs_changed else self._old
        self.reader = self.find(orders.registration_reader)
        self.commands = self._old.reader_commands + orders.reader_commands

    def judging_config(self) -> Config:
        """The base's settings. A file is left out only if the change excludes it too."""
        both = [pattern for pattern in self._new.exclude if pattern in self._old.exclude]
        return replace(self._old, exclude=tuple(both), origin=self._new.origin)

    def unused_settings(self) -> list[str]:
        used = ("reader-commands", "registration-reader") if self._runs_changed else ()
        names = {key: attrgetter(key.replace("-", "_")) for key in tree_settings() if key not in used}
        return [key for key, value in names.items() if value(self._old) != value(self._new)]

    def hidden_by_settings(self) -> list[FileResult]:
        """With other words to look for, the change's settings may find tables that the base's do not."""
        words = self._new.vocabulary - self._old.vocabulary
        reasons = [f"only the change's settings look for `{word.decode()}`" for word in sorted(words)]
        return [FileResult(_SETTINGS_FILES[0], "unknown", reasons=reasons)] if words else []

    def find(self, script: str) -> str:
        """The path of a script in the base, or else in the change; empty if neither has it."""
        paths = (*self.base.files, *sorted(self.changed))
        return next((path for path in paths if path.endswith(".py") and matches(path, [script])), "")

    def trees(self) -> tuple[Tree, Tree]:
        """The base and the change, as programs may see them."""
        if self._runs_changed:
            return self._base_with(filter(self._is_script, self.changed.difference(self.base.files))), self.tree
        return self.base, self._base_with(
            path for path in self.changed if path.endswith(CPP_FILES) or self._is_own_patch(path)
        )

    def _base_with(self, paths: Iterable[str]) -> Tree:
        return self.base.with_texts({path: self.tree.read(path) for path in paths})

    def _is_script(self, path: str) -> bool:
        return is_script(path, self.tree.read(path) or self.base.read(path) or b"")

    @remembered
    def _is_own_patch(self, path: str) -> bool:
        """Whether the change's script is the base's with kregmod's patch, or with that patch taken back.

        Line endings do not count, since git may change them.
        """
        old, new = self.base.read(path), self.tree.read(path)
        if old is None or new is None:
            return False
        ways = (old, new, self._old), (old, new, self._new), (new, old, self._old)
        return any(
            codemod.patch(data, config).splitlines() == result.splitlines()
            for data, result, config in ways
            for codemod in installed_codemods()
            if isinstance(codemod, ScriptCodemod) and codemod.inspect(path, data, config).patches
        )

    def unrun_commands(self) -> dict[str, ScriptResult]:
        """What only the change's settings ask for."""
        wanted = *self._new.reader_commands, self.find(self._new.registration_reader)
        reasons = [f"not run, since only the change's settings name it; {_ALLOW}"]
        return {
            name: ScriptResult(name, "unknown", reasons)
            for name in wanted
            if name not in ("", self.reader, *self.commands)
        }

    def unrun(self, command: str, paths: Iterable[str]) -> ScriptResult | None:
        """The result for a program that may use one of these files, if that is a script which the change has edited."""
        for path in () if self._runs_changed else sorted(self.changed.intersection(paths)):
            if self._is_script(path) and not self._is_own_patch(path):
                return ScriptResult(command, "unknown", [f"not run, since the change edits {path}; {_ALLOW}"])
        return None

    def _settings_of_base(self) -> Config:
        """A file that `--config` names outside the tree is the reviewer's own. The base lacks one that git ignores."""
        root, origin = self.tree.root, self._new.origin
        try:
            if origin and origin.resolve() != config_file(root):
                name = Path(os.path.relpath(origin.resolve(), root)).as_posix()
                return load_config(origin, read=lambda _: self.base.read(name)) if name in self.changed else self._new
            ignored = set(_SETTINGS_FILES).difference(self.base.files)
            return self.base.with_texts(dict.fromkeys(ignored)).stored_config()
        except KregmodError as error:
            raise KregmodError(f"in the base, {error}") from None
