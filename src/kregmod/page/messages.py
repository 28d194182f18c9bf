"""The messages of `docs`."""

from __future__ import annotations

from kregmod.messages import Message

ROW_NOT_DERIVED = Message(
    "row-not-derived",
    "note",
    "A row of the kernel page depends on something that kregmod cannot read, so it stays as it is.",
    "Keep that row by hand. If a macro decides it, name the macro in `documented-macros`.",
    "# kregmod.toml",
    '# kregmod.toml\ndocumented-macros = ["USE_CUDA", "!HAVE_NEON"]',
)
ROW_MISSING = Message(
    "row-missing",
    "refusal",
    "A kernel is registered and the kernel page has no row for its range, but kregmod cannot write that row.",
    "Write the row by hand. A new operator of your own gets one once it is in `ContribOperators.md`.",
    "|Abs|*in* X:**T**<br> *out* Y:**T**|6+|**T** = tensor(float)|",
    "|Abs|*in* X:**T**<br> *out* Y:**T**|13+|**T** = tensor(float)|\n|||[6, 12]|**T** = tensor(float)|",
)
PAGE_STALE = Message(
    "page-stale",
    "note",
    "The kernel page no longer says what the source registers.",
    "Run `kregmod docs`.",
    "|Abs|*in* X:**T**<br> *out* Y:**T**|13+|**T** = tensor(float)|",
    "|Abs|*in* X:**T**<br> *out* Y:**T**|13+|**T** = tensor(double), tensor(float)|",
)
PAGE_MESSAGES = (ROW_NOT_DERIVED, ROW_MISSING, PAGE_STALE)
