"""Finding identifiers."""

import pytest

from kregmod.cpp.text import Span, Words


@pytest.mark.parametrize("earlier_questions", [0, 100])
def test_searching_and_the_index_agree(earlier_questions):
    words = Words(b"ab abc(ab) _ab ab")
    for number in range(earlier_questions):
        assert words.offsets(b"absent%d" % number) == []
    assert words.offsets(b"ab") == [0, 7, 15]
    assert words.offsets(b"ab", Span(7, 15)) == [7]
    assert words.offsets(b"b") == []
