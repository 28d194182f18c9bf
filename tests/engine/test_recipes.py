"""Recipes and their parameters."""

import os

import pytest

import kregmod as api
from support import kregmod, kregmod_process, provider, report, small_tree, write

QUICK = '[recipes.quick]\ncodemods = ["constexpr-tables", "hoist-tables"]\ntable-name = "k{Stem}"\n'
STAMP = """
from kregmod import Codemod
class Stamp(Codemod):
    name, summary, recipes = "stamp", "", ("stamping",)
    def plan(self, draft):
        draft.insert(0, b"// stamped\\n")
"""


@pytest.fixture
def tree(tmp_path):
    return write(small_tree(tmp_path / "tree", provider("Abs")), {"kregmod.toml": QUICK})


def test_recipe_from_the_settings(tree):
    result = report(tree, "diff", "--recipe", "quick")
    assert result["totals"] == {"tables_moved": 1, "tables_made_constexpr": 1}
    assert "constexpr BuildKernelCreateInfoFn kRun[]" in result["patch"]
    assert "run_table[]" in kregmod(tree, "diff").stdout


def test_parameter_overrides_the_recipes(tree):
    assert " my_run[]" in kregmod(tree, "diff", "--recipe", "quick", "--set", "table-name=my_{stem}").stdout
    assert b" my_run[]" in api.plan(tree, recipe="quick", parameters={"table-name": "my_{stem}"}).patch()


def test_codemod_of_another_recipe_runs_only_there(tree, tmp_path):
    distribution = {
        "stamp.py": STAMP,
        "stamp-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: stamp\nVersion: 1\n",
        "stamp-1.dist-info/entry_points.txt": "[kregmod.codemods]\nstamp = stamp:Stamp\n",
    }
    environment = {**os.environ, "PYTHONPATH": str(write(tmp_path / "site", distribution))}
    assert "stamped" not in kregmod_process(tree, "diff", env=environment).stdout
    patch = kregmod_process(tree, "diff", "--recipe", "stamping", env=environment).stdout
    assert ("stamped" in patch, "constexpr" in patch) == (True, False)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        (QUICK, ["--recipe", "slow"], "unknown recipe 'slow'; the recipes are migrate, quick"),
        (QUICK, ["--set", "table-nme=x"], "unknown key 'table-nme'; did you mean 'table-name'?"),
        (QUICK, ["--set", "remove-unregistered=1"], "'remove-unregistered' must be true or false"),
        (QUICK, ["--set", "table-name"], "KEY=VALUE"),
        ('[recipes.x]\ncodemods = ["nope"]', ["--recipe", "x"], "unknown codemod 'nope'"),
        ("[recipes.x]", [], "recipe 'x' must list its `codemods`"),
        ("recipes = 1", [], "'recipes' must hold tables"),
    ],
)
def test_mistakes(tree, settings, arguments, message):
    assert message in kregmod(write(tree, {"kregmod.toml": settings}), "check", *arguments, status=2).stderr
