"""Patterns reach kregmod as they were typed, also on Windows, where no shell and no library may expand them."""

import pytest

from support import WINDOWS, provider, report, write

FILES = ("core/a.cc", "core/b.cc", "Cast.cc", "other/c.cc")


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path, dict.fromkeys(FILES, provider("Cos", "Abs")))


def changed(tree, *arguments):
    return [change["path"] for change in report(tree, "diff", "--stat", *arguments)["changes"] if not change["new"]]


def test_exclude(tree):
    assert changed(tree, "--exclude", "core/*") == ["Cast.cc", "other/c.cc"]


def test_operator(tree):
    listed = report(tree, "list", "--operator", "C*")["registrations"]
    assert [item["operator"] for item in listed] == ["Cos"] * len(FILES)


@pytest.mark.skipif(not WINDOWS, reason="elsewhere the shell expands paths")
def test_wildcards_and_backslashes_on_windows(tree):
    assert changed(tree, "core\\*.cc") == ["core/a.cc", "core/b.cc"]
    assert changed(tree, "--exclude", "core\\*", "--exclude", ".\\other") == ["Cast.cc"]
