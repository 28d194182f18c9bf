"""Run as a program: prints, as JSON, what a registration reader sees in some files.

It runs in the root of a tree. Standard input holds the paths of the reader and the files.
"""

import contextlib
import json
import os
import sys
import types
from pathlib import Path


def main() -> None:
    job = json.load(sys.stdin)
    script = Path(job["script"]).resolve()
    sys.path.insert(0, str(script.parent))
    reader = types.ModuleType(script.stem)
    reader.__file__ = str(script)
    sys.modules[reader.__name__] = reader
    seen: dict[str, list[str]] = {}
    rows: list[str] = []

    def record(_self: object, _lines: object, *values: object, **named: object) -> None:
        rows.append(" ".join(str(value) for value in (*values, *named.values()) if value is not None))

    with contextlib.redirect_stdout(sys.stderr):
        exec(compile(script.read_bytes(), script, "exec"), vars(reader))
        recorder = type("Recorder", (reader.RegistrationProcessor,), {"process_registration": record})
        own = None
        if hasattr(reader, "get_kernel_registration_files"):
            own = set(map(os.path.realpath, reader.get_kernel_registration_files(None, True)))
        for name in job["files"]:
            if os.path.isfile(name) and (own is None or os.path.realpath(name) in own):
                # The reader opens files in the locale's encoding; what it looks for is ASCII.
                copy = Path(name + ".ascii")
                copy.write_bytes(Path(name).read_bytes().decode("ascii", "ignore").encode())
                rows = seen[name] = []
                reader.process_kernel_registration_file(str(copy), recorder())
                copy.unlink()
    json.dump(seen, sys.stdout)


if __name__ == "__main__":
    main()
