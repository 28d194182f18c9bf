"""A codemod may add and remove entries, if its plan declares exactly those. These run through `kregmod.testing`."""

import pytest

from kregmod import Codemod
from kregmod.testing import assert_migrates
from kregmod.workspace.settings import Setting
from support import inlined, name

DROPPED = Setting("dropped-operator", "Abs")


def table(*rows):
    return f"namespace n {{\nconstexpr BuildKernelCreateInfoFn table[] = {{\n{''.join(rows)}}};\n}}\n"


BEFORE = table(inlined("Abs"), inlined("Neg"))


class Drop(Codemod):
    name = "drop"
    settings = (DROPPED,)

    def plan(self, draft):
        for table in draft.tables():
            for entry in table.entries:
                if entry.kernel.signature.operator == draft.config.get(DROPPED):
                    draft.delete(entry.start, entry.end + 1)
                    draft.will_remove(table, entry)


def adding(written, declared, guards=None):
    class Add(Codemod):
        name = "add"

        def plan(self, draft):
            (table,) = draft.tables()
            if len(table.entries) == 2:
                draft.insert(draft.text.line_start(table.entries[1].start), written.encode())
                for operator in declared:
                    draft.will_add(table, name(operator).encode(), guards)

    return [Add()]


def test_removal_by_operator_with_a_setting_of_its_own():
    assert_migrates(BEFORE, table(inlined("Neg")), codemods=[Drop()])
    assert_migrates(BEFORE, table(inlined("Abs")), codemods=[Drop()], settings='dropped-operator = "Neg"')


@pytest.mark.parametrize(
    ("row", "guards"), [(inlined("Relu"), None), (f"#ifdef A\n{inlined('Relu')}#endif\n", ("defined(A)",))]
)
def test_addition(row, guards):
    assert_migrates(BEFORE, table(inlined("Abs"), row, inlined("Neg")), codemods=adding(row, ["Relu"], guards))


@pytest.mark.parametrize(
    ("written", "declared"),
    [
        (inlined("Relu"), []),
        (inlined("Relu"), ["Sqrt"]),
        (inlined("Relu") * 2, ["Relu"]),
        (inlined("Relu"), ["Relu", "Sqrt"]),
        (f"#ifdef A\n{inlined('Relu')}#endif\n", ["Relu"]),
        ("", ["Relu"]),
    ],
)
def test_edits_that_differ_from_the_declaration_fail_the_check(written, declared):
    assert_migrates(BEFORE, codemods=adding(written, declared), reports=["check-failed"])


class Restless(Codemod):
    name = "restless"

    def plan(self, draft):
        draft.insert(0, b"\n")


@pytest.mark.parametrize(
    ("after", "options", "complaint"),
    [
        (BEFORE, {"codemods": [Drop()]}, "the result differs"),
        (None, {"codemods": [], "reports": ["unparsable"]}, "expected the findings"),
        ("\n" + BEFORE, {"codemods": [Restless(), "constexpr-tables"]}, "a second run changes more"),
    ],
)
def test_the_case_runner_notices(after, options, complaint):
    with pytest.raises(AssertionError, match=complaint):
        assert_migrates(BEFORE, after, **options)
