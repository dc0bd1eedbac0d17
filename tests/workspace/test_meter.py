from hypothesis import given
from hypothesis import strategies as st

from assay.workspace.runs import meter

REPORTS = st.tuples(st.integers(0, 2), st.sampled_from("abcd"), st.integers(0, 20), st.none() | st.integers(0, 10))


def percents(reports):
    seen = []
    gauge = meter.Meter(lambda percent, stage: seen.append(percent), every=0)
    gauge.expect(parts=3, stages=2)
    for part, *report in reports:
        gauge.begin_part(part)
        gauge(*report)
    return seen


def test_stages_and_parts_share_the_whole():
    reports = [(0, "a", 3, 5), (0, "a", 5, 5), (0, "b", 1, 2), (1, "a", 1, 1), (2, "a", 0, 1)]
    assert percents(reports) == [10, 16, 25, 50, 66]


@given(st.lists(REPORTS))
def test_progress_never_falls_and_leaves_100_to_the_end(reports):
    seen = percents(reports)
    assert seen == sorted(seen)
    assert all(0 <= percent <= 99 for percent in seen)
