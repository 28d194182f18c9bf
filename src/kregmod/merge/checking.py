"""The one check of a clean merge. It compares the result with the versions that git gave, however it was made."""

from __future__ import annotations

from collections.abc import Sequence

from kregmod.cpp.text import show
from kregmod.kernels.source import Source
from kregmod.merge.assertions import checks_of
from kregmod.merge.facts import common_to, facts_of, includes_of
from kregmod.merge.remarks import fault_of_comments
from kregmod.merge.soundness import fault_of_names


def fault_of_merge(versions: Sequence[Source], result: Source) -> str | None:
    """Why `result` is not a merge of base, ours and theirs that holds both changes and builds."""
    for check in (_fault_of_facts, _fault_of_includes, fault_of_names, fault_of_comments):
        fault = check(versions, result)
        if fault:
            return fault
    return None


def _fault_of_facts(versions: Sequence[Source], result: Source) -> str | None:
    common = common_to(versions)
    base, ours, theirs, merged = [facts_of(source, common) for source in (*versions, result)]
    for fact in {**theirs, **ours, **base, **merged}:
        change = merged[fact] - base[fact]
        least, most = _combined_change(ours[fact] - base[fact], theirs[fact] - base[fact])
        if change < least:
            return f"{fact.description} would be lost"
        if change > most:
            return f"{fact.description} would be there more often than the two sides want"
    return None


def _combined_change(ours: int, theirs: int) -> tuple[int, int]:
    """The changes add up, but one that both sides made counts once."""
    if ours > 0 and theirs > 0:
        return max(ours, theirs), ours + theirs
    if ours < 0 and theirs < 0:
        return ours + theirs, min(ours, theirs)
    return ours + theirs, ours + theirs


def _fault_of_includes(versions: Sequence[Source], result: Source) -> str | None:
    base, ours, theirs = map(includes_of, versions)
    merged = includes_of(result)
    wanted = (ours & theirs) | ((ours | theirs) - base)
    missing = sorted(wanted - merged)
    if missing:
        return f"the include of {show(missing[0])} would be lost"
    returned = sorted((base - wanted) & merged)
    if returned:
        return f"the include of {show(returned[0])} would stay, although one side removed it"
    return _fault_of_checks(versions, result)


def _fault_of_checks(versions: Sequence[Source], result: Source) -> str | None:
    """Which include declares a check's function is unknown, so one that went with the last such call must be there."""
    base, ours, theirs = versions
    for side in (ours, theirs):
        dropped = _checking_functions(base) - _checking_functions(side)
        called = sorted(dropped & _checking_functions(result))
        if called and includes_of(base) - includes_of(result):
            return f"`{show(called[0])}` would be called without its include"
    return None


def _checking_functions(source: Source) -> set[bytes]:
    names = set()
    for table in source.tables:
        for check in checks_of(source, table):
            callee = source.text.code[check.start : check.end].split(b"(")[1]
            names.add(callee.rpartition(b":")[2].strip())
    return names
