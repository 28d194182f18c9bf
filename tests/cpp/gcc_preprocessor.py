"""Asks g++ what the preprocessor makes of a text."""

import shutil

from support import need, run


def preprocess_with_gcc(data, values=None):
    """`values` gives the value of each macro, or None for one that is not defined."""
    need(shutil.which("g++"), "g++")
    flags = []
    for name, value in (values or {}).items():
        if value is not None:
            flags.append(f"-D{name}={value}")
    return run("g++", "-E", "-P", "-w", "-x", "c++", *flags, "-", input=data, text=False).stdout
