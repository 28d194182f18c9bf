"""What must hold for any bytes.

Run as a program, it fuzzes with atheris: `python tests/fuzzing.py -max_total_time=600`.
"""

import random
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PROJECT = Path(__file__).resolve().parents[1]
SEEDS = sorted([*PROJECT.glob("tests/cases/*.cc"), *PROJECT.glob("examples/runtime/onnxruntime/**/*.c*")])
SEEDS = [path.read_bytes() for path in SEEDS if path.suffix in (".cc", ".cpp")]
PIECES = (
    b"{",
    b"}",
    b"(",
    b")",
    b";",
    b",",
    b"//",
    b"/*",
    b"*/",
    b'"',
    b"'",
    b'R"(',
    b"\\\n",
    b"\n",
    b"\r\n",
    b"class ",
)
PIECES += (b"\n#if A\n", b"\n#else\n", b"\n#endif\n", b"\n#define ", b"namespace {", b"\xe9", b"<", b">", b"::")


def damaged(data, chance):
    """The file truncated, spliced with another, or with a piece cut out, repeated or put in."""
    other = chance.choice(SEEDS)
    if chance.random() < 0.5:  # by lines, which more often leaves it readable
        data, other = data.splitlines(keepends=True), other.splitlines(keepends=True)
    first, start = chance.randint(0, len(data)), chance.randint(0, len(other))
    last = first + chance.choice((0, 1, 1, 2, 5))
    piece = chance.choice(PIECES)
    middle = chance.choice(
        (
            data[:0],
            other[start : start + chance.choice((1, 2, 8))],
            data[first:last] * 2,
            piece if isinstance(data, bytes) else [piece],
        )
    )
    result = chance.choices(
        (data[:first] + middle + data[last:], data[:first], data[:first] + other[start:]), (18, 1, 1)
    )[0]
    return result if isinstance(result, bytes) else b"".join(result)


def compiles(data):
    command = ["g++", "-std=c++17", "-fsyntax-only", f"-I{PROJECT}/tests/cpp", "-xc++", "-"]
    command += [f"-I{PROJECT}/examples/runtime/{folder}" for folder in ("onnxruntime", "include/onnxruntime")]
    return any(
        subprocess.run([*command, *flags], input=data, capture_output=True).returncode == 0
        for flags in ((), ("-DFEATURE",))
    )


def checker(folder, *, may_take_two_runs=lambda data: False):
    from kregmod.cpp.text import Text, Unreadable
    from kregmod.engine.codemod import migration_codemods
    from kregmod.engine.draft import Project
    from kregmod.engine.file_plan import plan_file
    from kregmod.workspace.tree import open_tree

    (folder / "kernel.h").write_bytes((PROJECT / "tests/cpp/kernel.h").read_bytes())
    tree = open_tree([folder])
    project = Project(tree)

    def migrated(data):
        plan = plan_file(project, "provider.cc", data, migration_codemods())
        for finding in plan.findings:
            if finding.severity == "error":  # the safety check may stop what no compiler would take
                assert not plan.changes
                assert not re.search("overlap|failed with", finding.cause), finding.cause
        return next((change.after for change in plan.changes if change.path == "provider.cc"), data)

    def check(data):
        try:
            text = Text(data)
        except Unreadable:
            assert migrated(data) == data
            return
        assert len(text.code) == len(data)
        after = migrated(data)
        again = migrated(after)
        if again != after:
            assert may_take_two_runs(data)
            assert migrated(again) == again
        # Directives that are no conditionals neither come, go nor change their order, but for added includes.
        kept = [
            [item.name for item in file.directives if not re.match(rb"if|el|endif|include", item.name)]
            for file in (text, Text(after))
        ]
        assert kept[0] == kept[1]

    return check


def main():
    import atheris

    def mutate(data, size, seed):
        chance = random.Random(seed)
        if chance.random() < 0.02 or not data:
            return chance.choice(SEEDS)[:size]
        return (damaged(data, chance) if chance.random() < 0.7 else atheris.Mutate(data, size))[:size]

    with TemporaryDirectory() as name:
        with atheris.instrument_imports(include=["kregmod", "kregmod_codemods"]):
            check = checker(Path(name), may_take_two_runs=lambda data: not compiles(data))
        atheris.Setup(
            [sys.argv[0], "-max_len=4096", "-len_control=0", "-timeout=10", *sys.argv[1:]], check, custom_mutator=mutate
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
