import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_checks import csv_of, outcome_of

from assay import AssayError
from assay.api.rules import load_rules

HEAD = "apiVersion: v3.1.0\nkind: DataContract\nid: shop\nversion: 1.0.0\nstatus: active\n"


def contract(column, table=""):
    return f"{HEAD}schema:\n- name: orders\n  {table}\n  properties:\n  - {{name: a, {column}}}\n"


@pytest.mark.parametrize(
    ("column", "cells", "failing"),
    [
        ("required: true", "1|", [2]),
        ("primaryKey: true", "1|1|2|", [1, 2, 4]),
        ("logicalType: integer", "1|1.5|x", [2, 3]),
        ("logicalType: number, logicalTypeOptions: {exclusiveMinimum: 0, maximum: 5}", "0|5|6", [1, 3]),
        ("logicalType: number, logicalTypeOptions: {minimum: 0, exclusiveMinimum: true}", "0|5", [1]),
        ("logicalType: number, logicalTypeOptions: {multipleOf: 0.1}", "0.3|0.35", [2]),
        ("logicalType: string, logicalTypeOptions: {pattern: '^[A-Z]', maxLength: 2}", "Ab|ab|Abc", [2, 3]),
        ("logicalType: string, logicalTypeOptions: {format: email}", "a@example.org|a", [2]),
        ("logicalType: date, logicalTypeOptions: {format: yyyy-MM-dd}", "2020-04-03|03/04/2020|2020-4-3|", [2, 3]),
        ("logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy}", "03/04/2020|04/13/2020|31/04/2020", [2, 3]),
        ("logicalType: date, logicalTypeOptions: {format: yyyyMM}", "202004|202013", [2]),
        (
            "logicalType: timestamp, logicalTypeOptions: {format: 'yyyy-MM-ddTHH:mm:ssZ'}",
            "2024-03-10T14:22:35Z|2024-03-10T14:22:35+10:00|2024-03-10 14:22:35",
            [3],
        ),
        ("enum: [{value: NO}, {value: SE}]", "NO|DK", [2]),
        ("quality: [{metric: invalidValues, arguments: {validValues: [x]}, mustBe: 0}]", "x|y", [2]),
        ("quality: [{metric: missingValues, arguments: {missingValues: [null, '', zz]}, mustBe: 0}]", "x|zz|", [2, 3]),
        ("quality: [{rule: validValues, validValues: [x]}]", "x|y", [2]),
        ("relationships: [{to: orders.a}]", "x|y", []),
    ],
)
def test_a_property_becomes_rules(tmp_path, column, cells, failing):
    outcome = outcome_of(tmp_path, csv_of(a=cells), contract(column))
    assert sorted({row for rows in outcome.failures for row in rows}) == failing
    assert len(outcome.rules) > 1
    assert not any(load_rules(tmp_path / "rules.yaml").parts[0].not_checked.values())


@pytest.mark.parametrize(
    ("quality", "value", "passed"),
    [
        ("metric: nullValues, unit: percent, mustBeLessThan: 25", 25, False),
        ("metric: duplicateValues, mustBeLessOrEqualTo: 1", 1, True),
        ("metric: invalidValues, arguments: {validValues: [1]}, mustBeBetween: [0, 2]", 1, True),
        ("metric: invalidValues, arguments: {validValues: [1]}, mustBeBetween: [1, 2]", 1, False),
        ("type: sql, query: 'SELECT count(*) FROM {object} WHERE {property} > 1', mustBe: 0", 1, False),
    ],
)
def test_a_threshold_becomes_a_metric(tmp_path, quality, value, passed):
    (metric,) = outcome_of(tmp_path, csv_of(a="1|1|2|"), contract(f"quality: [{{{quality}}}]")).metrics
    assert (metric.value, metric.passed) == (value, passed)


STRINGS = ["N/A", "unknown", "", None, "1.1", "1.10"]


@pytest.mark.parametrize(
    ("column", "failing"),
    [
        ("required: true", [4]),
        ("unique: true", []),
        ("primaryKey: true", [4]),
        ("quality: [{metric: nullValues, mustBe: 0}]", [4]),
        ("quality: [{metric: missingValues, arguments: {missingValues: [null, '']}, mustBe: 0}]", [3, 4]),
        ("quality: [{metric: missingValues, arguments: {missingValues: [null, N/A]}, mustBe: 0}]", [1, 4]),
        ("quality: [{metric: missingValues, mustBe: 0}]", [1, 2, 3, 4]),
        ("logicalTypeOptions: {minLength: 1}", [3]),
        ("logicalTypeOptions: {pattern: '.'}", [3]),
        ("logicalTypeOptions: {format: email}", [1, 2, 3, 5, 6]),
        ("enum: [{value: 1.1}, {value: N/A}]", [2, 3, 6]),
        ("enum: [{value: ''}, {value: unknown}]", [1, 5, 6]),
    ],
)
def test_only_null_is_null_among_strings(tmp_path, column, failing):
    outcome = outcome_of(tmp_path, pa.table({"a": STRINGS}), contract(f"logicalType: string, {column}"))
    assert sorted({row for rows in outcome.failures for row in rows}) == failing


@pytest.mark.parametrize(
    ("quality", "value"),
    [
        ("metric: nullValues", 1),
        ("metric: duplicateValues", 0),
        ("metric: invalidValues, arguments: {validValues: [1.1]}", 4),
        ("type: sql, query: 'SELECT count(*) FROM {object} WHERE {property} IS NULL'", 1),
    ],
)
def test_metrics_count_strings_as_stored(tmp_path, quality, value):
    text = contract(f"logicalType: string, quality: [{{{quality}, mustBeLessThan: 9}}]")
    assert [metric.value for metric in outcome_of(tmp_path, pa.table({"a": STRINGS}), text).metrics] == [value]


def test_version_numbers_that_are_strings_do_not_repeat(tmp_path):
    text = contract("logicalType: string, unique: true, quality: [{metric: duplicateValues, mustBeLessThan: 9}]")
    outcome = outcome_of(tmp_path, csv_of(a="1.1|1.10|1.2"), text)
    assert (outcome.failures, outcome.metrics[0].value) == ([[], []], 0)


def test_a_date_that_is_stored_as_one_fits_any_format(tmp_path):
    text = contract("logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy}")
    assert outcome_of(tmp_path, pa.table({"a": [datetime.date(2020, 4, 3)]}), text).failures == [[], []]


def test_a_spelling_of_null_among_numbers_is_null(tmp_path):
    assert outcome_of(tmp_path, csv_of(a="1|NULL|3"), contract("logicalType: integer, required: true")).failures[1] == [
        2
    ]


@settings(max_examples=12)
@given(st.lists(st.integers(-9_999, 9_999), min_size=1), st.sampled_from(["0.01", "0.1", "0.25", "5"]))
@pytest.mark.parametrize("kind", [pa.float64(), pa.float32(), pa.decimal128(9, 3), pa.string()])
def test_multiples_are_the_same_in_every_type(tmp_path, kind, cents, step):
    numbers = [Decimal(each) / 100 for each in cents]
    table = pa.table({"a": pa.array([str(number) for number in numbers]).cast(kind)})
    failures = outcome_of(tmp_path, table, contract(f"logicalTypeOptions: {{multipleOf: {step}}}")).failures
    assert failures[-1] == [row for row, number in enumerate(numbers, 1) if number % Decimal(step)]


@pytest.mark.parametrize(
    ("operator", "passed"),
    [
        ("mustBeBetween: [0, 3]", False),
        ("mustBeBetween: [2, 4]", True),
        ("mustNotBeBetween: [3, 10]", True),
        ("mustNotBeBetween: [2, 10]", False),
        ("mustNotBe: 3", False),
        ("mustNotBe: 0", True),
    ],
)
def test_between_leaves_out_its_ends(tmp_path, operator, passed):
    text = contract("logicalType: string", f"quality: [{{metric: rowCount, {operator}}}]")
    outcome = outcome_of(tmp_path, csv_of(a="x|y|z"), text)
    assert [each.passed for each in (*outcome.rules, *outcome.metrics)] == [True, passed]


def test_a_missing_column_or_a_wrong_count_fails_the_check(tmp_path):
    text = contract("required: true", "quality: [{metric: rowCount, mustNotBe: 2}]")
    assert [rule.passed for rule in outcome_of(tmp_path, csv_of(b="1|2"), text).rules] == [False] * 3


def test_a_relationship_finds_its_table(tmp_path):
    (tmp_path / "orders.csv").write_text(csv_of(a="1|3"))
    (tmp_path / "people.csv").write_text(csv_of(id="1|2"))
    text = contract("relationships: [{to: schema/p/properties/id}]") + "- {id: p, name: people, properties: [name: id]}"
    assert outcome_of(tmp_path, tmp_path / "orders.csv", text, tables=("orders",)).failures[-1] == [2]


@pytest.mark.parametrize(
    ("column", "named"),
    [
        ("physicalType: varchar(9)", "physicalType"),
        ("logicalType: array, items: {logicalType: string}", "array"),
        ("logicalType: string, logicalTypeOptions: {pattern: '(?=a)'}", "pattern"),
        ("logicalType: integer, logicalTypeOptions: {format: i32}", "format"),
        ("quality: [{type: custom, engine: soda, implementation: x, name: theirs}]", "theirs"),
        ("quality: [{type: text, description: Verified.}]", "text quality rule"),
        ("quality: [{type: sql, query: 'select count(*) from a join b using (c)', mustBe: 0}]", "sql quality rule"),
        ("relationships: [{to: 'other.yaml#/schema/x/properties/y'}]", "other.yaml"),
    ],
)
def test_what_is_not_checked_is_named(tmp_path, column, named):
    (path := tmp_path / "c.yaml").write_text(contract(column) + "slaProperties: [{property: latency, value: 4}]")
    (part,), (level,) = load_rules(path).parts[0].not_checked.values()
    assert named in part
    assert "latency" in level


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (contract("requierd: true"), "line 10.*Did you mean 'required'"),
        (contract("logicalType: text"), "line 10.*'string'"),
        (contract("logicalTypeOptions: {minimum: 5, maximum: 1}"), "line 10.*Swap"),
        (contract("required: true").replace("v3.1.0", "v2.2.0"), "line 1.*version 3"),
    ],
)
def test_a_bad_contract_is_refused(tmp_path, text, message):
    with pytest.raises(AssayError, match=message):
        outcome_of(tmp_path, csv_of(a="1"), text)
