"""Bounds that keep the work on any input short, and the exception for input that cannot be read."""

MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_PARSED_BYTES = 512 * 1024  # one function or class, without the entries of its tables
MAX_NESTING = 200  # braces, #if levels, and branches of one #if
MAX_EXPANSION_DEPTH = 32
MAX_EXPANSION_BYTES = 8 * 1024 * 1024  # all the macro expansions of one file together


class Unreadable(Exception):
    """The file, or one table, cannot be modelled. `code` is the message code to report."""

    def __init__(self, code: str, offset: int, cause: str) -> None:
        super().__init__(code, offset, cause)
        self.code = code
        self.offset = offset
        self.cause = cause
