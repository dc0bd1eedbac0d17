import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from assay.profiling.model import Bin
from assay.report import plots, terminal, text
from assay.report.terminal import change


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("New York", "New York"),
        (" Oslo  ", "␣Oslo␣␣"),
        ("a  b", "a␣␣b"),
        ("a\r\nb\t", "a\\r↵b\\t"),
        ("Oslo\u00a0", "Oslo\\xa0"),
        ("\x1b[31m", "\\x1b[31m"),
        ("a\u202eb", "a\\u202eb"),
        ("می\u200cروم", "می\u200cروم"),
        ("a\u200d", "a\\u200d"),
        ("caf\udce9", "caf\\udce9"),
    ],
)
def test_what_cannot_be_seen_is_spelt_out(value, shown):
    assert text.visible(value) == shown


@given(st.text())
def test_no_control_character_survives(value):
    assert not {"Cc", "Zl", "Zp"} & set(map(unicodedata.category, text.visible(value)))


@pytest.mark.parametrize(
    ("part", "whole", "shown"),
    [(0, 0, "–"), (0, 9, "0%"), (9, 9, "100%"), (1, 8, "12.5%"), (1, 10**6, "<0.1%"), (10**6 - 1, 10**6, ">99.9%")],
)
def test_a_share_never_rounds_to_none_or_all(part, whole, shown):
    assert text.share(part, whole) == shown


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.0, "0"),
        (2020.0, "2020"),
        (1 / 3, "0.333333"),
        (1234567.5, "1234567.5"),
        (-2.5e-9, "-2.5e-9"),
        (1e30, "1e+30"),
    ],
)
def test_numbers(value, shown):
    assert text.number(value) == shown


@given(st.floats(allow_nan=False, min_value=-1e308, max_value=1e308))
def test_a_number_keeps_six_digits(value):
    assert float(text.number(value)) == pytest.approx(value, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("lines", "count", "shown"),
    [([7], 1, "line 7"), ([1, 2, 3, 9], 4, "lines 1–3, 9"), ([1, 5, 6, 9], 2_000, "lines 1, 5–6 and 1,997 more")],
)
def test_lines_are_listed_as_runs(lines, count, shown):
    assert text.line_list(lines, count, runs_shown=2) == shown


@given(st.text("aé東 "), st.integers(4, 30))
def test_a_fitted_name_has_the_width_asked_for(name, width):
    assert cell_len(terminal.fit(name, width)) == width


def test_a_sparkline_hides_no_bin_and_invents_none():
    assert terminal.sparkline([1_000, 500, 0, 1], 5) == "▇▄ ▁ "


@pytest.mark.parametrize(
    ("value", "edges", "value_type", "expected"),
    [
        (15.0, ["0", "10", "20"], "decimal", 75),
        (20.0, ["0", "10", "20"], "integer", 100),
        ("2024-01-02", ["2024-01-01", "2024-01-03", "2024-01-05"], "date", 25),
        ("2024-01-01T12:00:00Z", ["2024-01-01", "2024-01-02"], "timestamp", 50),
        ("09:15:00", ["09:00:00", "10:00:00"], "time", 25),
        (1.0, [None, None], "integer", None),
    ],
)
def test_a_quartile_lies_in_its_bin(value, edges, value_type, expected):
    bins = [Bin(start, edges[at + 1], 1) for at, start in enumerate(edges[:-1])]
    assert plots.position(value, bins, value_type) == expected


def test_one_cell_in_a_million_shows_in_a_bar():
    assert plots.stack([10**6, 1, 0], least=2) == [(0, 98), (98, 2), (100, 0)]


def test_a_shortened_change_still_shows_what_differs():
    assert change("Bank of the Northern Isels", "Bank of the Northern Isles", 12).plain == "…ern Isels → …ern Isles"
