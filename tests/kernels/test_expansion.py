"""The macro expander gives what the real preprocessor gives."""

import re
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from kregmod.cpp.expansion import Expander
from kregmod.cpp.includes import skim_macros
from support import need, run


def texts(*words):
    def calls(inner):
        return (
            st.builds("F({})".format, inner)
            | st.builds("G({}, {})".format, inner, inner)
            | st.builds("V({}, {}, z)".format, inner, inner)
            | st.builds("{} {}".format, inner, inner)
        )

    return st.recursive(st.sampled_from(["A", "B", "F", "x", "1", "(y)", "V(k)", *words]), calls, max_leaves=4)


@settings(max_examples=150)
@given(
    texts(),
    texts(),
    texts("a", "q##a"),
    texts("a", "b", "w##b"),
    texts("a", "(__VA_ARGS__)", "(n __VA_OPT__(, m))"),
    texts(),
)
def test_same_tokens(a, b, f, g, v, text):
    need(shutil.which("g++"), "g++")
    macros = f"#define A {a}\n#define B {b}\n#define F(a) {f}\n#define G(a, b) {g}\n#define V(a, ...) {v}\n"
    real = run("g++", "-E", "-P", "-std=c++20", "-xc++", "-", input=f"{macros}{text}\n", status=None)
    if real.returncode == 0:
        defines = {define.name: define for define in skim_macros(macros.encode())}
        found = Expander(1 << 26).expand(text.encode(), defines.get).decode()
        assert re.findall(r"\w+|\S", found) == re.findall(r"\w+|\S", real.stdout)
