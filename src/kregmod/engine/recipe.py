"""A recipe is a named list of codemods, with parameters. The default one is `migrate`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kregmod.engine.codemod import MIGRATE, Codemod
from kregmod.messages import KregmodError
from kregmod.workspace.extensions import installed_extensions
from kregmod.workspace.settings import Config


@dataclass(frozen=True)
class Recipe:
    name: str
    codemods: tuple[Codemod, ...]  # in the order in which they plan
    parameters: Mapping[str, object] = field(default_factory=dict)  # values for their settings, by key
    with_tests: bool = False


def installed_codemods() -> list[Codemod]:
    return sorted(installed_extensions(), key=lambda codemod: (codemod.order, codemod.name))


def migration_codemods() -> list[Codemod]:
    """The installed codemods that join the recipe `migrate`."""
    return [codemod for codemod in installed_codemods() if MIGRATE in codemod.recipes]


def known_recipes(config: Config) -> dict[str, list[str]]:
    """The names of each recipe's codemods. The settings may redefine a recipe that codemods join."""
    recipes: dict[str, list[str]] = {}
    for codemod in installed_codemods():
        for name in codemod.recipes:
            recipes.setdefault(name, []).append(codemod.name)
    for name, settings in config.recipes.items():
        recipes[name] = list(settings.codemods)
    return recipes


def choose_recipe(
    config: Config,
    name: str = MIGRATE,
    *,
    only: Iterable[str] = (),
    skip: Iterable[str] = (),
    parameters: Mapping[str, object] | None = None,
    with_tests: bool = False,
) -> Recipe:
    """`only` overrides the recipe's list and the settings' `skip`; `skip` adds to that."""
    recipes = known_recipes(config)
    if name not in recipes:
        raise KregmodError(f"unknown recipe '{name}'; the recipes are {', '.join(recipes)}")
    wanted = _split_at_commas(only)
    unwanted = _split_at_commas(skip)
    _require_known([*wanted, *unwanted, *config.skip, *recipes[name]])
    by_default = set(recipes[name]) - set(config.skip)
    chosen = set(wanted) or by_default
    codemods = []
    for codemod in installed_codemods():
        if codemod.name in chosen and codemod.name not in unwanted:
            codemods.append(codemod)
    values = dict(config.recipes[name].parameters) if name in config.recipes else {}
    values.update(parameters or {})
    return Recipe(name, tuple(codemods), values, with_tests)


def _split_at_commas(items: Iterable[str]) -> list[str]:
    names: list[str] = []
    for item in items:
        names += map(str.strip, item.split(","))
    return names


def _require_known(names: Iterable[str]) -> None:
    known = [codemod.name for codemod in installed_codemods()]
    for name in names:
        if name not in known:
            raise KregmodError(f"unknown codemod '{name}'; the codemods are {', '.join(known)}")
