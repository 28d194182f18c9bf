"""Run as a program: prints, as JSON, what a registration reader sees in each of some files.

It runs in the root of a tree. Standard input holds the paths of the reader and the files.
"""

import contextlib
import json
import os
import sys
import types
from pathlib import Path


def main() -> None:
    path, *files = json.load(sys.stdin)
    script = Path(path).resolve()
    sys.path.insert(0, str(script.parent))
    reader = sys.modules[script.stem] = types.ModuleType(script.stem)
    reader.__file__ = str(script)
    seen: list[list[str]] = []

    def record(_self: object, _lines: object, *values: object, **named: object) -> None:
        seen[-1].append(" ".join(str(value) for value in (*values, *named.values()) if value is not None))

    with contextlib.redirect_stdout(sys.stderr):
        exec(compile(script.read_bytes(), script, "exec"), vars(reader))
        recorder = type("Recorder", (reader.RegistrationProcessor,), {"process_registration": record})
        has_list = hasattr(reader, "get_kernel_registration_files")
        own = set(map(os.path.realpath, reader.get_kernel_registration_files(None, True) if has_list else files))
        for name in files:
            seen.append([])
            if os.path.isfile(name) and os.path.realpath(name) in own:
                # The reader opens files in the locale's encoding; what it looks for is ASCII.
                copy = Path(name + ".ascii")
                copy.write_bytes(Path(name).read_bytes().decode("ascii", "ignore").encode())
                reader.process_kernel_registration_file(str(copy), recorder())
    json.dump(seen, sys.stdout)


if __name__ == "__main__":
    main()
