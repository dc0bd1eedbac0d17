"""The analysers and the parsing steps, against plain Python."""

# ruff: noqa: E501 (a case is one line)
import datetime
import itertools
import re
import statistics
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay import AssayError
from assay.engine import BATCH_ROWS
from assay.values.counted import Counted
from assay.values.date_masks import DateMask
from assay.values.loose_patterns import Grammar, Patterns, spelt

few = settings(max_examples=30)
cells = st.lists(st.none() | st.text("abAZ09 .\té-Ωß中", max_size=8), min_size=1, max_size=12)
CARDS = ["4111111111111111", "5555555555554444", "4012888888881881", "4111111111111111"]


def tables(jobs, values, use, keywords=None, /, **options):
    columns = values if isinstance(values, dict) else {"a": values}
    result = jobs.run(jobs.source(columns), {"use": use, "columns": ["a"], **options}, **(keywords or {}))
    return result.results[0].tabulations


def measures(*arguments, **options):
    return dict(tables(*arguments, **options)[0].rows)


@few
@given(cells)
def test_text_measures(jobs, values):
    found, texts = measures(jobs, pa.array(values, pa.string()), "measure-text"), [v for v in values if v is not None]
    sentences = [[c for c in part if c.isalpha()] for text in texts for part in text.split(".")]
    worded = [text for text in texts if any(map(str.isalpha, text))]
    expected = {
        "Null count": values.count(None),
        "Blank count": values.count(""),
        "Entirely uppercase count": sum(text == text.upper() for text in worded),
        "Entirely lowercase count": sum(text == text.lower() for text in worded),
        "Total char count": len("".join(texts)),
        "Min chars": min(map(len, texts), default=None),
        "Max white spaces": max((sum(map(str.isspace, text)) for text in texts), default=None),
        "Uppercase chars (excl. first letters)": sum(c.isupper() for letters in sentences for c in letters[1:]),
        "Lowercase chars": sum(c.isalpha() and not c.isupper() for c in "".join(texts)),
        "Diacritic chars": sum(not c.isascii() for c in "".join(texts)),
        "Digit chars": sum(map(str.isdigit, "".join(texts))),
        "Word count": sum(len(text.split()) for text in texts),
    }
    assert {name: found[name] for name in expected} == expected


@few
@given(cells)
def test_values_are_counted(jobs, values):
    totals, listed = tables(jobs, pa.array(values, pa.string()), "count-values", singles=20)
    counts = Counter(value or "<blank>" for value in values if value is not None)
    assert dict(listed.rows) == counts
    assert [count for _, count in totals.rows] == [
        len(set(values)),
        values.count(None),
        len(values),
        list(counts.values()).count(1),
    ]


@few
@given(st.lists(st.integers(1, 50), min_size=4, max_size=30).filter(lambda numbers: len(set(numbers)) > 1))
def test_number_measures(jobs, numbers):
    import pandas as pd

    found = measures(jobs, [*map(str, numbers), None], "measure-numbers", shape=True)
    expected = {
        "Null count": 1,
        "Sum": sum(numbers),
        "Geometric mean": statistics.geometric_mean(numbers),
        "Variance": statistics.variance(numbers),
        "Skewness": pd.Series(numbers).skew(),
        "Kurtosis": pd.Series(numbers).kurt(),
        **dict(zip(["25th percentile", "Median", "75th percentile"], statistics.quantiles(numbers), strict=True)),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def runs(text):
    """The kind and length of each run, for the default grammar."""
    found, is_mixed = [], False
    for run in re.findall(r"(?:(?<!\d)-)?\d+(?:[.,]\d+)*|[A-ZÉ]+|[a-zé]+|.", text):
        kind = (
            ("#." if "." in run else "#")
            if run[-1].isdigit()
            else "A"
            if run.isupper()
            else "a"
            if run.isalpha()
            else None
        )
        before = found[-1][0] if found else None
        is_mixed = (
            kind
            and before in ("#", "#.", "A", "a", "mixed")
            and (before == "mixed" or ("#" in kind) != ("#" in before))
        )
        found.append(("mixed", found.pop()[1] + len(run)) if is_mixed else (kind or f"={run}", len(run)))
    return found


@given(st.lists(st.text("abÉAé19 .,-#?", max_size=7), min_size=1, max_size=25, unique=True), st.integers(1, 25))
def test_patterns_pool_runs_of_any_length(texts, cut):
    groups = {}
    for text in texts:
        groups.setdefault(tuple((kind, size * (kind == "A")) for kind, size in runs(text)), []).append(runs(text))

    def shown(kind, size):
        return "#" * (size - 2) + ".#" if kind == "#." else kind.replace("mixed", "?")[-1] * size

    expected = [("".join(shown(*max(run)) for run in zip(*each, strict=True)), len(each)) for each in groups.values()]
    batches = [Counted(pa.array(part), np.ones(len(part), np.int64)) for part in (texts[:cut], texts[cut:]) if part]
    parts = [Patterns.of(batch, Grammar()).as_rows() for batch in batches]
    found = spelt(Patterns.joined(parts).commonest(30), Grammar())
    assert sorted(entry[:2] for entry in found) == sorted(expected)


@pytest.mark.parametrize(
    ("values", "options", "rows"),
    [
        (["Zoe", "Al", None, ""], {}, [["Aaa", 2, "Al"], ["<null>", 1, "<null>"], ["<blank>", 1, "<blank>"]]),
        (["-1", "-22", "3"], {"tell_negatives": True}, [["-##", 2, "-1"], ["#", 1, "3"]]),
        (["Ab c", "xyz   Q"], {"tell_case": False, "stretch_spaces": True}, [["aaa   a", 2, "Ab c"]]),
        (["AB1", "C22"], {"mixed": False, "stretch_upper": True}, [["AA##", 2, "AB1"]]),
        (["a", "b", "1"], {"top": 1}, [["a", 2, "a"], ["<other>", 1, None]]),
    ],
)
def test_pattern_options(jobs, values, options, rows):
    assert tables(jobs, values, "count-patterns", **options)[0].rows == rows


@pytest.mark.parametrize(
    ("use", "options", "values", "expected"),
    [
        ("count-repeats", {}, ["a", "a", "", None], {"Unique count": 1, "Non-unique count": 2, "Null count": 1}),
        ("count-booleans", {}, ["yes", "no", "no", "?!"], {"True count": 1, "False count": 2, "Unreadable count": 1}),
        ("count-scripts", {}, ["é", "Ωa", "12 ", "٣"], {"Latin, ASCII": 1, "Latin, non-ASCII": 1, "Greek": 1, "Arabic": 0}),
        ("count-dates", {"per": "weekday"}, ["2024-01-01", "2024-01-08"], {"Monday": 2, "Sunday": 0}),
        ("count-dates", {"per": "week"}, [datetime.date(2021, 1, 1)], {"53": 1}),
        ("count-expected", {"values": ["A b"], "case_sensitive": False, "space_sensitive": False}, ["ab", "", None], {"Value count (A b)": 1, "Unexpected value count": 1}),
        ("count-complete", {}, [" ", "", None], {"Valid row count": 1, "Invalid row count": 2}),
        ("count-complete", {"expect": ["not-null"]}, [" ", "", None], {"Valid row count": 2}),
        ("measure-numbers", {}, [-1.5, 0.0, float("nan")], {"Mean": -0.75, "Geometric mean": None, "Unreadable count": 1}),
        ("measure-numbers", {}, [1e308, 1.5e308], {"Sum": None, "Mean": 1.25e308}),
        ("measure-numbers", {}, ["x", None], {"Mean": None, "Unreadable count": 1}),
        ("measure-dates", {}, [datetime.datetime(1969, 12, 30, 18), datetime.datetime(1970, 1, 1, 6)], {"Lowest date": "1969-12-30", "Highest time": "18:00:00.000", "Mean": "1969-12-31 12:00"}),
        ("measure-dates", {}, [datetime.time(1, 2, 3)], {"Lowest time": "01:02:03.000"}),
    ],
)  # fmt: skip
def test_measures(jobs, use, options, values, expected):
    found = measures(jobs, values, use, **options)
    assert {name: found[name] for name in expected} == expected


def test_groups_are_apart(jobs):
    found = tables(jobs, {"a": ["x", "x", None, "y"], "g": [1, 1, 1, None]}, "count-values", by="g", singles=5)
    assert [(table.title, table.rows) for table in found[1::2]] == [
        ("a, for 1", [["x", 2]]),
        ("a, for <null>", [["y", 1]]),
    ]


def test_a_long_column_keeps_its_nulls_and_blanks(jobs):
    size = 2 * BATCH_ROWS
    values = [*map(str, range(size)), None, None, "", " ", " "]
    assert measures(jobs, values, "count-values")["Distinct count"] == size + 3
    assert measures(jobs, values, "measure-text")["Total char count"] == len("".join(filter(None, values)))
    assert tables(jobs, values, "count-patterns")[0].rows[0][:2] == ["######", size]


@pytest.mark.parametrize("use", ["count-values", "count-patterns", "measure-numbers"])
def test_card_numbers_show_only_on_request(jobs, use):
    def shown(values=CARDS, **keywords):
        return str(tables(jobs, values, use, keywords))

    assert any(card in shown(show_sensitive=True) for card in CARDS)
    assert not any(card[:12] in shown() for card in CARDS)
    assert "777" not in str(tables(jobs, ["777", "777"], use, {"values": False}))


@given(st.datetimes(datetime.datetime(1000, 1, 1)).map(lambda moment: moment.replace(microsecond=0)))
def test_masks_read_what_strftime_writes(moment):
    forms = {"yyyyMMddHHmmss": "%Y%m%d%H%M%S", "EEE, d MMMM yyyy 'at' h:mm:ss a": "%a, %d %B %Y at %I:%M:%S %p"}
    for mask, form in forms.items():
        milliseconds, fits = DateMask.of(mask).read(pa.array([moment.strftime(form)]), "UTC")
        assert fits[0]
        assert milliseconds.astype("datetime64[ms]")[0].item() == moment


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1999-8-2", {}, "1999-08-02 00:00:00"),
        ("2023-02-30", {}, None),
        ("2023-01-01 ", {}, None),
        ("999999999-01-01", {}, None),
        ("13/01/2020", {"masks": ["MM/dd/yyyy", "dd/MM/yyyy"]}, "2020-01-13 00:00:00"),
        ("1.2.03", {"masks": "d.M.yy"}, "2003-02-01 00:00:00"),
        ("20200701120000-0130", {"masks": "yyyyMMddHHmmssZ", "zone": "Europe/Paris"}, "2020-07-01 15:30:00"),
        ("2020-01-01 10:00:00.5", {"masks": "yyyy-MM-dd HH:mm:ss.S"}, "2020-01-01 10:00:00.500000"),
        ("20200131", {"numbers": True}, "2020-01-31 00:00:00"),
        ("10", {"numbers": True}, "1970-01-11 00:00:00"),
        ("999999999999999", {"numbers": True}, None),
        ("no", {"default": "2000-01-01"}, "2000-01-01 00:00:00"),
        (datetime.date(2020, 1, 2), {"masks": "dd/MM/yyyy"}, "2020-01-02 00:00:00"),
    ],
)
def test_parse_date(jobs, text, options, expected):
    step = {"use": "parse-date", "columns": "a", "masks": "yyyy-MM-dd", "lossy": expected is None, **options}
    (found,) = jobs.through({"a": [text]}, step)["a"]
    assert (found and str(found)) == expected


def test_parse_number(jobs):
    cases = {
        "12 kg": 12,
        "1,234.5x": 1234.5,
        "+ 7": 7,
        "-.5": -0.5,
        "5%": 0.05,
        "1E3": 1000,
        "$1": None,
        "-": None,
        "": None,
    }
    assert jobs.through({"a": list(cases)}, {"use": "parse-number", "columns": "a"})["a"] == list(cases.values())
    step = {"use": "parse-number", "columns": "a", "decimal_mark": ",", "group_mark": ".", "default": 0}
    assert jobs.through({"a": ["1.234,5", None]}, step)["a"] == [1234.5, 0]


def test_extract_takes_the_first_pattern_that_fits(jobs):
    step = {
        "use": "extract",
        "column": "a",
        "pattern": [r"(?P<x>\d)", r"(?P<x>.)(?P<y>.?)"],
        "into": {"x": "x", "y": "y"},
    }
    found = jobs.through({"a": ["1", "ab", "abc", None]}, step)
    assert list(itertools.zip_longest(found["x"], found["y"])) == [("1", None), ("a", "b"), (None, None), (None, None)]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"use": "parse-date", "columns": "a", "masks": "yyyy-ww"}, "has 'ww'"),
        ({"use": "parse-date", "columns": "a", "masks": "yyyy", "zone": "Mars"}, "no time zone 'Mars'"),
        ({"use": "extract", "column": "a", "pattern": "(.)", "into": {"x": "x"}}, "Write each group"),
        ({"use": "count-values", "columns": "a", "by": "b"}, "no column 'b'"),
        ({"use": "count-complete", "columns": "a", "expect": ["null", "null"]}, "one entry for each"),
    ],
)
def test_mistakes(jobs, step, words):
    with pytest.raises(AssayError, match=words):
        jobs.through({"a": ["x"]}, step)
