"""Outside git, the files are those that git would list."""

import pytest

from kregmod.workspace.disk import list_files
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree
from support import git, write

FILES = ("a.cc", ".hidden/b.cc", "build/c.cc", "sub/z.cc", "sub/build/d.cc", "sub/e.gen.cc", "caf\xe9.cc")


@pytest.mark.parametrize(
    "rules",
    [
        b"/build/\n*.gen.cc\n",
        b"build\\\n*.gen.cc\n",
        b"[z-a]\n*.gen.cc\n",
        b"sub/*\n!sub/z.cc\n",
        b"\xef\xbb\xbfa.cc\r\nbuild\r\n",
        b"a.cc",
        b"/sub/build/*\n/s*b/z.cc\n",
        b"sub/**/d.cc\n/\\build/c.cc\n",
        b"*\n!*/\n!*.gen.cc\n",
        b"*.cc\n!sub\n!/[a-c].cc\n",
        b"sub/**\n!z.cc  \n",
        b"**/b?ild/\n\\a.cc\n",
    ],
)
def test_same_as_git(tmp_path, rules):
    write(tmp_path, dict.fromkeys(FILES, "") | {".gitignore": rules, ".ignore": "*"})
    walked = list_files(tmp_path).files
    git(tmp_path, "init", "-q")
    assert walked == list_files(tmp_path).files


def test_other_trees_are_left_out(tmp_path):
    write(tmp_path, dict.fromkeys(("a.cc", "clone/.git/HEAD", "clone/b.cc", "env/pyvenv.cfg", "env/lib/c.cc"), ""))
    assert list_files(tmp_path).files == ["a.cc"]


def test_untracked_environment_is_left_out_in_git(tmp_path):
    environment = ("tools/env/pyvenv.cfg", "tools/env/lib/b.py", "tools/env/tracked.py")
    write(tmp_path, dict.fromkeys(("a.cc", "tools/environment.py", *environment), ""))
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", "tools/env/tracked.py")
    assert list_files(tmp_path).files == ["a.cc", "tools/env/tracked.py", "tools/environment.py"]


def test_root_is_listed_though_it_is_an_environment(tmp_path):
    write(tmp_path, dict.fromkeys(("a.cc", "pyvenv.cfg"), ""))
    git(tmp_path, "init", "-q")
    assert list_files(tmp_path).files == ["a.cc", "pyvenv.cfg"]


def test_word_across_chunks(tmp_path):
    files = {f"{gap}.cc": b"0" * (120 * 1024 - gap) + b"ToType" for gap in range(8)}
    write(tmp_path, {**files, "none.cc": b"T" * 300_000})
    assert Tree(tmp_path, Config()).files_with([*files, "none.cc"], [b"ToType"]) == sorted(files)
