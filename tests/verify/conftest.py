import pytest

from kregmod.verify.compiler import Compiler

_ANSWERS = {}


@pytest.fixture(autouse=True)
def each_skeleton_is_compiled_once(monkeypatch):
    """Many tests differ only around their skeletons. The real compiler gives the answer the first time."""
    rejects = Compiler.rejects

    def remembered(compiler, program):
        key = *compiler.command, *compiler.options, program
        if key not in _ANSWERS:
            _ANSWERS[key] = rejects(compiler, program)
        return _ANSWERS[key]

    monkeypatch.setattr(Compiler, "rejects", remembered)
