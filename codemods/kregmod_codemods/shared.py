"""The messages and settings that several codemods share."""

from kregmod.messages import Message
from kregmod.workspace.setting import Setting

NEEDS_CODEMOD = Message(
    "needs-codemod",
    "refusal",
    "A codemod builds on another one that was not selected.",
    "Select that codemod too, or skip this one.",
    "kregmod apply --only inline-class",
    "kregmod apply --only hoist-tables,inline-class,build-scripts",
)
NOT_CONSTANT = Message(
    "not-constant",
    "refusal",
    "The table may change, or an entry may be known only at run time.",
    "Make the table `static const` with function addresses for entries, or mark it `// kregmod: skip`.",
    "BuildKernelCreateInfoFn table[] = {...};",
    "static const BuildKernelCreateInfoFn table[] = {...};",
)
TEST_LEFT_OUT = Message(
    "test-left-out",
    "note",
    "`--with-tests` cannot write one of its tests for this tree.",
    "Write that test by hand, or give kregmod what the message names.",
    "# kregmod.toml",
    '# kregmod.toml\nregistry-test-function = "RegisterHostKernels"',
)
TABLE_SHARED = Message(
    "table-shared",
    "refusal",
    "Other code than one function names the table, or may, so `undo` leaves what that code needs.",
    "It builds as it is. Remove the other use and run `undo` again, or mark the table `// kregmod: skip`.",
    "size_t Count() { return std::size(demo_table); }\nvoid Register() { for (auto& entry : demo_table) ... }",
    "void Register() { for (auto& entry : demo_table) ... }",
)
STILL_NEEDED = Message(
    "still-needed",
    "note",
    "A generated header or a type policy stays after `undo`, since other files need it or someone edited it.",
    "Undo the files that need it too, or delete it yourself once nothing does.",
    "kregmod undo onnxruntime/core/providers/cpu",
    "kregmod undo",
)

TEXT_DROPPED = Message(
    "text-dropped",
    "note",
    "`undo` removes text that kregmod would not have written, and quotes it.",
    "Nothing to do, unless you want to keep what it says.",
    'static_assert(IsKernelRegistrationTableValid(table), "See ticket 12.");',
    "// See ticket 12.",
)
CXX_STANDARD = Setting("cxx-standard", 0, "0|11|14|17|20|23|26", "11, 14, 17, 20, 23 or 26, or 0 to read it from CMake")
TEST_FOLDERS: Setting[tuple[str, ...]] = Setting(
    "test-folders", ("onnxruntime/test/framework", "onnxruntime/test", "tests", "test"), is_path=True
)


def named_users(paths: list[str]) -> str:
    """The first of some files, and how many more there are."""
    return paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
