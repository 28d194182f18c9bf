"""The caches of methods."""

import pytest

from kregmod.workspace.memo import remembered, remembered_lately


class Reader:
    def __init__(self):
        self.asked = []

    @remembered_lately(2)
    def read(self, path):
        self.asked.append(path)
        return path.upper()

    @remembered
    def find(self, key):
        self.asked.append(key)
        return {"known": None}[key]


def test_the_result_that_was_used_longest_ago_goes_first():
    reader = Reader()
    assert [reader.read(path) for path in "abacab"] == list("ABACAB")
    assert reader.asked == list("abcb")


def test_none_is_remembered_and_an_error_is_not():
    reader = Reader()
    assert reader.find("known") is reader.find("known") is None
    for _ in range(2):
        with pytest.raises(KeyError):
            reader.find("other")
    assert reader.asked == ["known", "other", "other"]
