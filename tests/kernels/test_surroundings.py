"""What a file's headers and includers do to it."""

import pytest

from kregmod.cpp.includes import Includes
from kregmod.kernels.names.surroundings import Sources, Surroundings
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree


def tree_of(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode())
    return Tree(root, Config())


def surroundings_of(root, files):
    """Those of the first file."""
    tree = tree_of(root, files)
    sources = Sources(tree)
    path = next(iter(files))
    return Surroundings(sources, path, sources.read(path, tree.read(path)))


def test_an_include_means_the_nearest_file(tmp_path):
    includes = Includes(tree_of(tmp_path, dict.fromkeys(["a/x.h", "a/inc/y.h", "b/x.h", "b/inc/y.h"], "")))
    assert includes.locate("x.h", "a/main.cc") == ["a/x.h"]
    assert includes.locate("../b/x.h", "a/main.cc") == ["b/x.h"]
    assert includes.locate("inc/y.h", "b/src/main.cc") == ["b/inc/y.h"]
    assert sorted(includes.locate("x.h", "main.cc")) == ["a/x.h", "b/x.h"]


def test_headers_are_followed_through_a_cycle(tmp_path):
    files = {"main.cc": '#include "a.h"', "a.h": "#include <b.h>\nint my_table;", "b.h": '#include "a.h"\nint table;'}
    surroundings = surroundings_of(tmp_path, {**files, "c.h": "int table;"})
    assert surroundings.headers == ["a.h", "b.h"]
    assert surroundings.headers_naming(b"table") == ["b.h"]


def test_a_macro_may_use_a_namespace(tmp_path):
    files = {"main.cc": '#include "a.h"\nUSE', "a.h": "#define USE INNER\n#define INNER using namespace a;"}
    assert surroundings_of(tmp_path, files).macro_with_namespace() == b"USE"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.cc": "#define class struct\nint here;"}, "`class` is a macro here"),
        ({"a.cc": '#include "b.h"\nIN\nint here;', "b.h": "#define IN namespace b {"}, "the macro `IN` opens"),
        ({"a.cc": '#include "b.h"\nint here;', "b.h": "namespace b {"}, "b.h, which it includes, opens"),
        ({"a.h": "int here;", "b.cc": 'namespace b {\n#include "a.h"\n}'}, "b.cc may include this file inside"),
        ({"a.cc": '#include "c\\b.h"\nIN\nint here;', "c/b.h": "#define IN namespace b {"}, "the macro `IN` opens"),
        ({"c/a.h": "int here;", "b.cc": 'namespace b {\n#include "c\\a.h"\n}'}, "b.cc may include this file inside"),
        (
            {"a.h": "int here;", "b.inc": '#include "a.h"', "c.cc": 'void f() {\n#include "b.inc"\n}'},
            "c.cc may include this file inside",
        ),
        ({"a.h": "int here;", "b.cc": '#include "a.h"\n{'}, "b.cc may include this file, and cannot be read"),
        ({"a.inc": "int here;", "b.cc": "// a.inc"}, "no file of the tree includes this fragment"),
        ({"a.h": "int here;", "b.cc": '#include "a.h"\nnamespace b {\n#include "data.h"\n}'}, None),
        ({"a.cc": "NS_BEGIN\nNS_END\nint here;"}, "the macro `NS_BEGIN` opens"),
    ],
)
def test_obstacles(tmp_path, files, cause):
    edited = next(iter(files.values())).index("here")
    problem = surroundings_of(tmp_path, files).obstacle([edited])
    if cause is None:
        assert problem is None
    else:
        assert problem.cause.startswith(cause)
