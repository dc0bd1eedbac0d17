"""What leaves a database that tests rules, what it is asked, and what happens when it cannot answer."""

import json

import pytest
from in_database import Relay, agreeing, checked

import assay
from assay.engine import Engine
from assay.quality.in_database.held_table import HeldTable
from assay.sources.databases.locations import connector_at
from assay.sources.databases.postgres.connection import literal
from assay.sources.databases.postgres.reader import PostgresReader
from assay.sources.databases.reader import RefusedError

ORDERS = """CREATE TABLE {} AS SELECT n AS id, n % 50 AS buyer, (n % 9 - 1)::numeric(9, 2) AS amount,
    CASE n % 500 WHEN 1 THEN 'N/A' WHEN 2 THEN 'unknown' WHEN 3 THEN 'NULL' ELSE md5(n::text) END AS note,
    (ARRAY['1', '2.5', '7'])[1 + n % 3] AS grade FROM generate_series(1, {}) n"""


def test_the_bytes_that_travel_do_not_grow_with_the_table(postgres):
    postgres.run(
        ORDERS.format("small", 3_000),
        ORDERS.format("large", 30_000),
        "CREATE TABLE buyers AS SELECT n AS id FROM generate_series(1, 30000) n",
        "CREATE VIEW stuck AS SELECT pg_sleep(600)::text AS never",
    )
    rules = [
        {"required": "note"},
        {"unique": "note"},
        {"check": "amount >= 0"},
        {"column": "grade", "max": 5},
        {"column": "buyer", "references": {"table": "buyers", "column": "id"}},
    ]
    sent = []
    for table, rows in (("small", 3_000), ("large", 30_000)):
        with Relay(postgres) as relay:
            result = assay.check(
                relay.database.url(), rules={"tables": {table: {"rules": rules}}}, rules_only=True, key="id"
            )
        (only,) = result.tables
        assert [rule.failed for rule in only.rules] == [3 * rows // 500] * 2 + [rows // 9, rows // 3, rows // 50]
        assert only.rules[2].failing_keys == [{"id": str(9 * n)} for n in range(1, 21)]
        sent.append(relay.sent)
    assert sent[1] < sent[0] + 10_000


def test_no_join_compares_every_pair_of_rows(postgres, monkeypatch):
    postgres.run(
        "CREATE TABLE t (id int PRIMARY KEY, p int)",
        "INSERT INTO t SELECT n, least(n - 1, 100) FROM generate_series(1, 20000) n",
        "CREATE TABLE parents AS SELECT generate_series(1, 100) AS id",
        "ANALYZE",
    )
    stream, plans = PostgresReader.stream, []

    def explaining(reader, sql, *name):
        if "assay_join" in sql:  # EXPLAIN gives its rows to a function, since the driver reads only a SELECT.
            plans.append(reader.value(f"plan({literal(sql)})") if not sql.startswith("SELECT plan(") else None)
        return stream(reader, sql, *name)

    postgres.run(
        "CREATE FUNCTION plan(sql text, OUT plan text) LANGUAGE plpgsql"
        " AS $$ BEGIN EXECUTE 'EXPLAIN (FORMAT YAML) ' || sql INTO plan; END $$"
    )
    monkeypatch.setattr(PostgresReader, "stream", explaining)
    rule = {"column": "p", "references": {"table": "parents", "column": "id"}}
    for where in (None, "id % 1 = 0 and p % 1 = 0"):  # The planner expects a single row of the second.
        (table,) = assay.check(postgres.url(), table="t", where=where, rules=rule, rules_only=True).tables
        assert table.rules[0].failing_keys == [{"id": "1"}]
    assert ["Nested Loop" in plan for plan in plans if plan] == [False] * 4


def test_values_that_the_database_treats_otherwise_are_tested_here(postgres, tmp_path):
    postgres.run(
        "CREATE TABLE t (id int PRIMARY KEY, day date, amount numeric(9, 2), x float8, loose numeric, c char(4),"
        " j json)",
        "INSERT INTO t VALUES (1, 'infinity', 'NaN', 'Infinity', 1.5, 'ab', '{}'),"
        " (2, '2024-01-01', 1, 'NaN', -1, 'ab ', NULL)",
    )
    rules = ["check: day < '2030-01-01'", "required: amount", "check: x > 0", "check: loose > 0", "check: id > 1"]
    rules += ["required: [x, j]", "unique: c", "column: c, length: 2", "column: x, type: decimal"]
    results = agreeing(postgres, "t", rules, ["value: sum(x)", "value: max(day)"], bad_rows=True, folder=tmp_path)
    assert [results[rule].tested_on for rule in rules[:5]] == [*["columns"] * 3, "database", "database"]
    assert [results[rule].failing_keys for rule in rules[:3]] == [[{"id": "1"}]] * 3
    assert results[rules[1]].why_not_in_database.startswith("a row has NaN,")


def test_numbers_of_no_fixed_size_are_tested_in_postgresql(postgres, tmp_path):
    columns = {
        "whole": "n % 7",
        "mixed": "(ARRAY[1, 1.0, 1.234, -0.5])[n % 5]",
        "long": "n / 7.0",
        "dated": "20240101 + n % 9",
    }
    cells = ", ".join(f"({sql})::numeric AS {name}" for name, sql in columns.items())
    postgres.run(f"CREATE TABLE t AS SELECT n, {cells} FROM generate_series(1, 30) n")
    forms = ["check: {} > 1", "unique: {}", "column: {}, type: integer", "column: {}, references: {{column: n}}"]
    rules = [form.format(name) for form in forms for name in columns]
    metrics = [f"value: {function}({name})" for function in ("sum", "avg", "max") for name in columns]
    results = agreeing(postgres, "t", [*rules, "check: whole // 2 = 1"], metrics, key=["n"], folder=tmp_path)
    plain = [name for name in [*rules[:8], *metrics] if "dated" not in name and "avg(long)" not in name]
    assert {name: results[name].why_not_in_database for name in plain} == dict.fromkeys(plain)


def test_a_refused_query_spoils_no_other_rule_and_all_see_one_moment(postgres, tmp_path, monkeypatch):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY, secret text)", "INSERT INTO t VALUES (1, 'hunter2'), (2, 'b')")
    ask = HeldTable.values

    def meddling(held, terms, rest, *limit):
        postgres.run("INSERT INTO t SELECT max(id) + 1, 'new' FROM t")
        is_spoilt = any("12345" in term.sql for term in terms)
        return ask(held, terms, f"{rest} AND secret::int > 0" if is_spoilt else rest, *limit)

    monkeypatch.setattr(HeldTable, "values", meddling)
    rules = {"rules": [{"check": "id > 12345"}, {"check": "id < 0"}, {"check": "md5(secret) = id::text"}]}
    result, _ = checked(postgres.url(), "t", rules, values=False)
    assert [rule.tested_on for rule in result.rules] == ["counted values", "database", "columns"]
    assert [rule.failed for rule in result.rules] == [2, 2, 2]
    assert "hunter2" not in repr(result)


def test_failing_rows_are_shown_whole_and_masked(postgres):
    postgres.run(
        "CREATE TABLE t (card text PRIMARY KEY, password text, n int)",
        "INSERT INTO t VALUES ('4111111111111111', 'hunter2', -1), ('5555555555554444', 'letmein', 1)",
    )
    rules = {"rules": [{"check": "n > 0"}], "metrics": [{"value": "max(password)"}]}
    result = assay.check(postgres.url(), rules=rules, rules_only=True, bad_rows=True)
    (row,) = result.tables[0].marked_rows
    assert (row.row, row.cells[2], row.cells[0][-4:], len(result.bad_rows)) == (None, "-1", "1111", 1)
    shown = result.to_json() + result.to_html() + json.dumps(result.bad_rows.to_pylist())
    assert not any(secret in shown for secret in ("4111111111111111", "hunter2", "letmein"))


def test_a_sample_is_read_and_held_against_the_whole_parent(postgres):
    postgres.run("CREATE TABLE p AS SELECT generate_series(1, 9) AS id", "CREATE TABLE t AS SELECT 9 AS p")
    rules = {"rules": [{"column": "p", "references": {"table": "p", "column": "id"}}]}
    (table,) = assay.check(postgres.url(), table="t", rules=rules, rules_only=True, sample="sequential,2").tables
    assert [(rule.failed, rule.tested_on) for rule in table.rules] == [(0, "copy")]


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_query_is_one_statement_that_cannot_write(request, kind):
    (database := request.getfixturevalue(kind)).run("CREATE TABLE t AS SELECT 1 AS n")
    with Engine() as engine, connector_at(database.url()).reading(engine, "t") as reader:
        for sql in ("DELETE FROM t RETURNING n", "COMMIT; DELETE FROM t"):
            with pytest.raises(RefusedError), reader.isolated():
                reader.rows(sql)
    assert database.run("SELECT n FROM t") == [(1,)]
