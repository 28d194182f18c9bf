import os
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support import COMPILERS, CPP, STRICT, commit, copy_example, need, run, snapshot

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

QUICK_LINKER = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []

for variable in [key for key in os.environ if key.startswith("GIT_")] + ["PYTHONDONTWRITEBYTECODE", "NO_COLOR", "CXX"]:
    os.environ.pop(variable, None)
os.environ.update(
    PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    GIT_CONFIG_GLOBAL=os.devnull,
    GIT_CONFIG_NOSYSTEM="1",
    GIT_EDITOR="true",
    LDFLAGS=" ".join(QUICK_LINKER),
    PIP_COMPILE="false",
    PIP_DISABLE_PIP_VERSION_CHECK="true",
    **{
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
    },
)


@pytest.fixture(params=COMPILERS)
def compiler(request):
    need(shutil.which(request.param), request.param)
    return request.param


@pytest.fixture(scope="session")
def execute(tmp_path_factory):
    """Compiles a provider, links it with tests/cpp, runs it, and gives what it printed."""

    @cache
    def objects(compiler):
        folder = tmp_path_factory.mktemp("objects")
        run(compiler, "-std=c++17", "-c", CPP / "kernels.cc", CPP / "main.cc", cwd=folder)
        return list(folder.iterdir())

    printed = {}  # the same files are built once

    def build_and_run(compiler, source, *flags):
        key = compiler, source.name, flags, frozenset(snapshot(source.parent).items())
        if key not in printed:
            program = tmp_path_factory.mktemp("program") / "program"
            run(
                compiler,
                "-std=c++17",
                "-pipe",
                *QUICK_LINKER,
                *STRICT,
                *flags,
                source,
                *objects(compiler),
                "-o",
                program,
            )
            printed[key] = run(program).stdout
        return printed[key]

    return build_and_run


@pytest.fixture
def example(tmp_path):
    return copy_example(tmp_path / "a runtime")


@pytest.fixture
def repository(example):
    return commit(example, "old style")
