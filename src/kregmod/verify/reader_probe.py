"""Run as a program: prints, as JSON, what a registration reader sees in some files.

Standard input holds the reader's path, the path of the text to run as it, and the files by their names.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import types
from pathlib import Path


def main() -> None:
    job = json.load(sys.stdin)
    sys.path.insert(0, os.path.dirname(job["script"]))
    reader = types.ModuleType(Path(job["script"]).stem)
    reader.__file__ = job["script"]
    sys.modules[reader.__name__] = reader
    seen: dict[str, list[str]] = {}
    rows: list[str] = []

    def record(_self: object, _lines: object, *values: object, **named: object) -> None:
        words = []
        for value in (*values, *named.values()):
            if value is not None:
                words.append(str(value))
        rows.append(" ".join(words))

    with contextlib.redirect_stdout(sys.stderr):
        exec(compile(Path(job["text"]).read_bytes(), job["script"], "exec"), vars(reader))
        recorder = type("Recorder", (reader.RegistrationProcessor,), {"process_registration": record})
        own = None
        if hasattr(reader, "get_kernel_registration_files"):
            own = set(map(os.path.realpath, reader.get_kernel_registration_files(None, True)))
        for name, file in job["files"].items():
            if own is None or os.path.realpath(name) in own:
                rows = seen[name] = []
                reader.process_kernel_registration_file(file, recorder())
    json.dump(seen, sys.stdout)


if __name__ == "__main__":
    main()
