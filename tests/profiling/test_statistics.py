"""Plain Python is the oracle."""

import datetime
import random
import statistics
import uuid
from bisect import bisect_left
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import assay


def profile(cells, **options):
    return assay.profile(pa.table({"c": cells}), show_sensitive=True, **options).tables[0].columns[0]


def shape(text):
    return "".join("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text)


def ranked(counts, sign):
    return sorted(counts.items(), key=lambda item: (sign * item[1], item[0]))[:10]


def assert_counts(got, cells):
    present = [cell for cell in cells if cell and cell.strip()]
    counts, patterns = Counter(present), Counter(map(shape, present))
    assert (got.missing, got.distinct) == (len(cells) - len(present), len(counts))
    assert got.unique == sum(count == 1 for count in counts.values())
    assert got.stray_spaces == sum(cell != cell.strip() for cell in present)
    assert [(entry.value, entry.count) for entry in got.values] == ranked(counts, -1)
    assert [(entry.value, entry.count) for entry in got.least_frequent] == ranked(counts, 1)
    assert [(entry.pattern, entry.count) for entry in got.patterns] == ranked(patterns, -1)
    assert all(entry.example in counts and shape(entry.example) == entry.pattern for entry in got.patterns)
    if present:
        lengths = [len(cell) for cell in present]
        assert (got.length.min, got.length.max, got.distinct_patterns) == (min(lengths), max(lengths), len(patterns))
        assert got.length.mean == pytest.approx(statistics.fmean(lengths))


def assert_numbers(got, cells):
    numbers = sorted(map(Decimal, cells))
    assert (Decimal(got.min), Decimal(got.max)) == (numbers[0], numbers[-1])
    assert (got.zeros, got.negatives) == (numbers.count(0), sum(number < 0 for number in numbers))
    size = float(max(-numbers[0], numbers[-1]))
    assert got.mean == pytest.approx(float(statistics.mean(numbers)), rel=1e-12, abs=size * 1e-14)
    assert got.stddev == pytest.approx(float(statistics.stdev(numbers)), rel=1e-6)
    quartiles = statistics.quantiles(numbers, method="inclusive")
    assert [got.q1, got.median, got.q3] == pytest.approx([float(q) for q in quartiles], rel=1e-15, abs=size * 1e-15)
    assert sum(entry.count for entry in got.histogram) == len(numbers)
    for entry in got.histogram:
        assert entry.count == bisect_left(numbers, Decimal(entry.to)) - bisect_left(numbers, Decimal(entry.from_))


@given(st.lists(st.one_of(st.none(), st.text("aB1 é東", max_size=3)), min_size=1))
def test_counts(cells):
    assert_counts(profile(pa.array(cells, pa.string())), cells)


@given(
    st.one_of(
        st.lists(st.integers(-20, 20), min_size=2),
        st.lists(st.decimals(-1000, 1000, places=2), min_size=2),
        st.lists(st.integers(10**24, 10**24 + 99), min_size=2),
    )
)
def test_numbers(numbers):
    cells = [f"{number:f}" if isinstance(number, Decimal) else str(number) for number in numbers]
    assert_numbers(profile(cells), cells)


def test_columns_of_many_batches():
    draw = random.Random(2)
    amounts = [f"{draw.lognormvariate(9, 2) - 900:.2f}" for _ in range(150_000)] + ["0.00"] * 20_000
    tokens = [str(uuid.UUID(int=draw.getrandbits(128))) for _ in range(150_000)] + [" x", None, ""]
    assert_counts(got := profile(amounts), amounts)
    assert_numbers(got, amounts)
    assert_counts(profile(tokens), tokens)


def test_spilling_changes_nothing(tmp_path, monkeypatch):
    draw = random.Random(3)
    lines = [f"{draw.randrange(10**6)},{draw.random():.4f},w{draw.randrange(9)}" for _ in range(140_000)]
    (path := tmp_path / "t.csv").write_text("\n".join(["a,b,c", *lines, *lines[:5]]))
    in_memory = assay.profile(path).tables
    monkeypatch.setattr("assay.engine.storage.TableStorage.reserve", lambda self, size: False)
    assert assay.profile(path).tables == in_memory
    assert in_memory[0].duplicate_rows == len(lines) + 5 - len(set(lines))


@given(st.lists(st.dates(), min_size=1).filter(lambda days: len(days) % 2))
def test_dates(days):
    got = profile([day.isoformat() for day in days])
    assert [got.min, got.median, got.max] == [f(days).isoformat() for f in (min, statistics.median, max)]
    assert sum(entry.count for entry in got.histogram) == len(days)
    for entry in got.histogram[1:-1]:
        low, high = datetime.date.fromisoformat(entry.from_), datetime.date.fromisoformat(entry.to)
        assert entry.count == sum(low <= day < high for day in days)


@pytest.mark.parametrize(
    "cells", [["1e308", "-1e308", "1.5e308"], ["5e-324", "0", "1e-320"], ["9" * 400, "1", "2", "3"]]
)
def test_extreme_numbers_give_valid_json_and_html(cells):
    result = assay.profile(pa.table({"c": cells}))
    assert "Infinity" not in result.to_json()
    assert result.to_html()
