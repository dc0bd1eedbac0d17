import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from assay.values.near_misses import Spellings

TEXT = st.text("abé漢 ", min_size=1, max_size=5)


@settings(max_examples=60)
@given(st.lists(TEXT, max_size=8), st.lists(TEXT, max_size=2, unique=True))
def test_the_index_finds_what_comparing_all_pairs_does(values, listed):
    first, second = Spellings(pa.array(listed, pa.string())).nearest(pa.array(values, pa.string()))
    found = [[at for at in pair if at >= 0] for pair in zip(first, second, strict=True)]
    assert found == [[at for at, each in enumerate(listed) if OSA.distance(value, each) == 1] for value in values]
