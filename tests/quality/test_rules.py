import datetime
import random
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rule_checks import ROW_CASES, csv_of, outcome_of

from assay import AssayError
from assay.sources import parse_sample


@pytest.mark.parametrize("profiled", [False, True])
@pytest.mark.parametrize(("rule", "cells", "failing"), ROW_CASES)
def test_failing_rows(tmp_path, rule, cells, failing, profiled):
    outcome = outcome_of(tmp_path, csv_of(a=cells), f"rules: [{{{rule}}}]", profiled=profiled)
    (result,) = outcome.rules
    assert (outcome.failures[0], result.rows, result.failed) == (failing, failing, len(failing)), result.message


@pytest.mark.parametrize(
    ("ours", "theirs", "failing"),
    [
        ("1.0|2.0|3.0|", "1|2", [3]),
        ("1.0|X9|4|1", "1|X9|Y|Z", [3]),
        ("7|10", "007|010|10", [1]),
        ("a|b", "|", [1, 2]),
        ("|", "1|2", []),
        ("31.01.2024|30.01.2024", "2024-01-31 00:00:00|2024-01-30 10:00:00", [2]),
        ("01/02/2024|05/06/2024", "01/02/2024|03/04/2024", [2]),
    ],
)
def test_references_across_types(tmp_path, ours, theirs, failing):
    (tmp_path / "p.csv").write_text(csv_of(id=theirs))
    rules = "rules: [{column: a, references: {source: p.csv, column: id}}]"
    assert outcome_of(tmp_path, csv_of(a=ours), rules).failures == [failing]


@pytest.mark.parametrize(
    ("bounds", "size", "passed"), [("min: 4", 2, True), ("max: 1", 2, False), ("min: 5", 9, False)]
)
def test_a_sample_cannot_show_that_rows_are_too_few(tmp_path, bounds, size, passed):
    rules, sample = f"rules: [{{row_count: {{{bounds}}}}}]", parse_sample(f"sequential,{size}", None)
    assert outcome_of(tmp_path, csv_of(a="1|2|3|4"), rules, sample=sample).rules[0].passed == passed


def test_a_parent_may_be_named_with_its_schema_and_hold_decimals_for_integers(tmp_path):
    (tmp_path / "parent.csv").write_text("id\n1.0\n2.5\n")
    rules = "rules: [{column: a, as_stored: true, references: {table: raw.parent, column: id}}]"
    assert outcome_of(tmp_path, csv_of(a="1|2"), rules).failures == [[2]]


def test_a_composite_reference_sees_the_whole_parent_in_a_sample(tmp_path):
    (tmp_path / "p.csv").write_text(csv_of(x="9|9|9|9|1|2|", y="z|z|z|z|a|b|b"))
    rules = "rules: [{column: [a, b], references: {table: p, column: [x, y]}}]"
    outcome = outcome_of(
        tmp_path, csv_of(a="1|1|2|3|4", b="a|b|b||c"), rules, sample=parse_sample("sequential,4", None)
    )
    assert outcome.failures == [[2]]


@pytest.mark.parametrize(
    ("rule", "passed"),
    [
        ("row_count: 3", True),
        ("row_count: {min: 3}, where: a > 1", False),
        ("columns: [A, n]", True),
        ("columns: [a, n, day], exact: true", False),
        ("columns: [n, a, day], exact: true", True),
        ("columns: [b]", False),
        ("check: sum(a) = sum(n)", True),
        ("check: max(a) > 3", False),
        ("check: max(a) > 0, where: n > 5", False),
        ("column: day, fresh: 3 days", True),
        ("column: day, fresh: 12h", False),
        ("check: a < 3, max_failed: 1", True),
        ("check: a < 3, max_failed: 33%", False),
        ("check: a < 3, max_failed: 50%, where: a > 1", True),
    ],
)
def test_verdicts(tmp_path, rule, passed):
    recent = datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(2)
    table = csv_of(a="1|2|3", day=f"2020-01-01|{recent}|9999-12-31")
    (result,) = outcome_of(tmp_path, table, f"rules: [{{{rule}}}]").rules
    assert (result.passed, result.failed is None) == (passed, False)


@pytest.mark.parametrize(
    ("metric", "value", "passed"),
    [
        ("value: sum(a), min: 0.3, max: 0.3", 0.3, True),
        ("value: sum(a), above: 0.3", 0.3, False),
        ("value: count(*), where: a > 0.1", 1, True),
        ("value: count(a)", 3, True),
        ("value: max(day), min: 2024-02-01", "2024-01-31", False),
        ("value: sum(a), min: 0, where: n > 9", None, False),
        ("value: sum(a * 0) / 0, min: 0", None, False),
        ("value: max(day::timestamp) - min(day::timestamp)", "P0M1DT0S", True),
        ("value: list(n order by n)", "[1,2,3,4]", True),
    ],
)
def test_metrics(tmp_path, metric, value, passed):
    table = csv_of(a="0.1|0.2|oops|N/A", day="31.01.2024|30.01.2024||")
    (result,) = outcome_of(tmp_path, table, f"metrics: [{{{metric}}}]").metrics
    assert (result.value, result.passed) == (value, passed)


@pytest.mark.parametrize("table", ["a,b,c\n", "a,b,c\n,,1\n"])
def test_empty_columns_can_be_of_any_type(tmp_path, table):
    rules = ["check: a - b > interval 1 day", "check: a + b > 0", "unique: [a, b]", "check: a < b", "check: a or b"]
    outcome = outcome_of(tmp_path, table, f"rules: [{', '.join(f'{{{rule}}}' for rule in rules)}]")
    assert [result.failed for result in outcome.rules] == [0] * len(rules)


def test_a_rule_that_cannot_be_evaluated_fails_alone_and_quotes_no_cell(tmp_path):
    rules = """
rules:
  - check: lower(a)::int > 0
  - check: n > 1
  - check: a - n > interval 1 day
  - columns: [gone]
  - required: gone
metrics:
  - value: sum(lower(a)::int)
  - value: sum(n)
"""
    outcome = outcome_of(tmp_path, csv_of(a="secret|2"), rules)
    assert [(each.passed, each.failed) for each in outcome.rules] == [(False, f) for f in (None, 1, None, 1, None)]
    assert [(each.passed, each.value) for each in outcome.metrics] == [(False, None), (True, 3)]
    assert "secret" not in repr(outcome)


@pytest.mark.parametrize(
    ("rule", "cells", "flag", "option"),
    [
        ("column: a, min: 2023-01-01", "01/02/2023|03/04/2023", "--day-first", {"day_first": True}),
        ("column: a, min: 2023-01-01", "01/02/2023|x|y|z", "--day-first", {"day_first": True}),
        ("check: a > 1", "1,234|5,678|2,345|0,5", "--decimal-comma", {"decimal_comma": True}),
        ("column: a, in: [1.234]", "1,234|5,678|2,345|0,5", "--decimal-comma", {"decimal_comma": True}),
    ],
)
def test_a_rule_does_not_guess(tmp_path, rule, cells, flag, option):
    with pytest.raises(AssayError, match=flag):
        outcome_of(tmp_path, csv_of(a=cells), f"rules: [{{{rule}}}]")
    assert 1 not in outcome_of(tmp_path, csv_of(a=cells), f"rules: [{{{rule}}}]", **option).failures[0]


def test_typed_sources_keep_their_types(tmp_path):
    table = pa.table(
        {
            "small": pa.array([100, 1, None], pa.int8()),
            "single": pa.array([0.1, float("nan"), float("inf")], pa.float32()),
            "wide": pa.array([Decimal("1.5"), Decimal("-1"), None], pa.decimal256(50, 1)),
            "at": pa.array([0, 7_200, None], pa.timestamp("s", "Asia/Tokyo")),
            "flag": [True, False, None],
        }
    )
    expected = {
        "check: small + small < 200": [1],
        "column: small, matches: '...'": [2],
        "column: single, in: [0.1]": [3],
        "required: single": [2],
        "column: wide, min: 0": [2],
        "column: at, max: '1970-01-01 01:00'": [2],
        "check: flag": [2],
        "column: small, references: {column: wide}": [1, 2],
    }
    rules = "rules:\n" + "".join(f"- {{{rule}}}\n" for rule in expected)
    assert outcome_of(tmp_path, table, rules).failures == list(expected.values())


@pytest.mark.parametrize("is_parquet", [False, True])
def test_many_batches_agree_with_plain_python(tmp_path, is_parquet):
    chance, rows = random.Random(5), 300_000
    ids = [str(number) for number in range(rows)]
    amounts = [f"{chance.randrange(-20, 90_000) / 100:.2f}" for _ in ids]
    ids[-1], ids[150_000], amounts[-2], amounts[-3], amounts[7] = "5.0", "149999", "oops", "0.001", ""
    table = pa.table(
        {"id": ids, "rising": [str(n // 2) for n in range(rows)], "n": ["0", "1"] * (rows // 2), "a": amounts}
    )
    if is_parquet:
        pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=70_001)
    rules = "rules: [{unique: id}, {check: a > 0}, {unique: [rising, n]}, {unique: rising}, {required: a}]\n"
    outcome = outcome_of(
        tmp_path, path if is_parquet else table, rules + "metrics: [{value: sum(a)}]", memory=2 * 10**8
    )

    repeats = Counter(map(Decimal, ids))
    assert outcome.failures == [
        [row for row, cell in enumerate(ids, 1) if repeats[Decimal(cell)] > 1],
        [row for row, cell in enumerate(amounts, 1) if cell == "oops" or (cell and Decimal(cell) <= 0)],
        [],
        list(range(1, rows + 1)),
        [8],
    ]
    assert outcome.metrics[0].value == float(sum(Decimal(cell) for cell in amounts if cell not in ("", "oops")))
