"""The messages of reading and planning, which belong to no codemod."""

from kregmod.messages import Message

UNREADABLE = Message(
    "unreadable",
    "error",
    "A file cannot be read, or is a link to a file outside the tree.",
    "Fix its permissions or the link, or exclude it.",
    "--w------- provider.cc",
    "-rw-r--r-- provider.cc",
)
CHECK_FAILED = Message(
    "check-failed",
    "error",
    "The planned output would not register what the input does, or kregmod failed. The file stays as it is.",
    "This is a fault in kregmod or a codemod. Report it with what --verbose prints, and exclude the file until then.",
    "kregmod apply",
    "kregmod apply --exclude provider.cc",
)
NOT_CHECKED_OUT = Message(
    "not-checked-out",
    "note",
    "A file would change, but a sparse checkout leaves it out, so it stays as it is.",
    "Add its folder with `git sparse-checkout add`, and run kregmod again.",
    "kregmod apply",
    "git sparse-checkout add onnxruntime/core/providers/cuda; kregmod apply",
)
SHARED_FILE = Message(
    "shared-file",
    "refusal",
    "The plans for two files both change a third, so only the first is carried out.",
    "Run kregmod again afterwards.",
    "kregmod apply",
    "kregmod apply; kregmod apply",
)
SCRIPT_NOT_PATCHED = Message(
    "script-not-patched",
    "refusal",
    "A script that reads the file might misread it after the change, so the change is held back.",
    "Let build-scripts patch it. If it cannot, say what the script reads in `script-inputs`, "
    "or list it in `reader-commands`.",
    "kregmod apply --skip build-scripts",
    "kregmod apply",
)
SCRIPT_UNPATCHABLE = Message(
    "script-unpatchable",
    "refusal",
    "A script is neither one of ONNX Runtime's nor plain, so the provider files that it can reach are held back.",
    "Make it work with both styles and list it in `reader-commands`, so that `kregmod verify` tests it.",
    "# kregmod.toml",
    '# kregmod.toml\nreader-commands = ["python3 tools/report.py"]',
)
SCRIPT_UNCHECKED = SCRIPT_UNPATCHABLE._replace(
    code="script-unchecked",
    severity="note",
    summary="A script is neither one of ONNX Runtime's nor plain. Its files need no change, so none is held back.",
    remedy="If it works with the files as they are, list it in `reader-commands`.",
)
NO_INVERSE = Message(
    "no-inverse",
    "note",
    "A codemod has no `undo`. What it wrote stays, and so does whatever that names.",
    "Take its changes out by hand and run `undo` again, or give the codemod an `undo`.",
    "def plan(self, draft): ...",
    "def plan(self, draft): ...\ndef undo(self, draft): ...",
)
PENDING = Message(
    "pending-change",
    "warning",
    "`kregmod apply` would change this file.",
    "Run `kregmod apply` and commit the result.",
    "BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)>,",
    "BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)>,",
)
_READING = (
    Message(
        "conflict-markers",
        "refusal",
        "The file holds an unresolved merge conflict.",
        "Run `kregmod resolve`, or resolve the conflict by hand.",
        "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic",
        "ours\ntheirs",
    ),
    Message(
        "unsupported-encoding",
        "refusal",
        "The file is UTF-16 or UTF-32, or its lines end in a lone carriage return.",
        "Save it as UTF-8, with LF or CRLF line endings.",
        "provider.cc: UTF-16 text",
        "provider.cc: UTF-8 text",
    ),
    Message(
        "unparsable",
        "refusal",
        "The file, or the code around a table, is not understood.",
        "Fix the syntax, move the table into a plain function, or mark it `// kregmod: skip`.",
        "static bool done = [] {\n  static const BuildKernelCreateInfoFn table[] = {...};",
        "static bool Register() {\n  static const BuildKernelCreateInfoFn table[] = {...};",
    ),
    Message(
        "limit-exceeded",
        "refusal",
        "The file passes a limit on size, nesting or macro expansion.",
        "Split or simplify it, or exclude it.",
        "#define A(x) B(x)\n#define B(x) A(x)",
        "#define A(x) BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, x)>",
    ),
    Message(
        "unsupported-table",
        "refusal",
        "The table is not a plain array variable.",
        "Make it an array with a statement of its own, or mark it `// kregmod: skip`.",
        "std::vector<BuildKernelCreateInfoFn> table = {...};",
        "static const BuildKernelCreateInfoFn table[] = {...};",
    ),
    Message(
        "conditional-scope",
        "refusal",
        "An #if decides which namespace or function holds the table, or divides its head.",
        "Put whole namespaces, functions and tables under the #if, or mark the table `// kregmod: skip`.",
        "#ifdef A\nnamespace a {\n#endif",
        "#ifdef A\nnamespace a {\n...\n}\n#endif",
    ),
    Message(
        "directive-in-the-way",
        "refusal",
        "The table would move across a #define, #undef, #include or #pragma, which can change its entries.",
        "Move the directive above the function, or mark the table `// kregmod: skip`.",
        "void Register() {\n#define WITH_HALF\n  static const BuildKernelCreateInfoFn table[] = {...};",
        "#define WITH_HALF\nvoid Register() {\n  static const BuildKernelCreateInfoFn table[] = {...};",
    ),
    Message(
        "unclear-head",
        "refusal",
        "A macro above the function may belong to it, so new code has no certain place.",
        "If it is a statement of its own, put a blank line after it; otherwise mark the table `// kregmod: skip`.",
        "DEFINE_KERNELS(float)\nvoid Register() {",
        "DEFINE_KERNELS(float)\n\nvoid Register() {",
    ),
    Message(
        "hidden-scope",
        "refusal",
        "A macro or an #include decides the scope or the meaning of the code that would change.",
        "Write the namespace out in this file, or mark the table or function `// kregmod: skip`.",
        "BEGIN_ACME_NAMESPACE\nvoid Register() {",
        "namespace acme {\nvoid Register() {",
    ),
    Message(
        "unclear-use",
        "refusal",
        "A use of the table's name could not be followed if the name changed.",
        "Use the table by its name directly, or mark it `// kregmod: skip`.",
        "#define REGISTER_ALL() for (auto& entry : function_table) Add(entry)",
        "#define REGISTER_ALL(table) for (auto& entry : table) Add(entry)",
    ),
)
READING = {message.code: message for message in (*_READING, UNREADABLE)}
ENGINE_MESSAGES = (
    *_READING,
    UNREADABLE,
    CHECK_FAILED,
    NOT_CHECKED_OUT,
    SHARED_FILE,
    SCRIPT_NOT_PATCHED,
    NO_INVERSE,
    PENDING,
)


def message_for(code: str, own: tuple[Message, ...] = ()) -> Message:
    """The message with this code, among a codemod's own and kregmod's."""
    for message in (*own, *ENGINE_MESSAGES):
        if message.code == code:
            return message
    raise KeyError(code)
