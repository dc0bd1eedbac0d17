"""A database that tests the rules itself gives the result of a copy. Set ASSAY_SEEDS to try more random rules."""

import datetime
import itertools
import os
import random
import re

import pytest
from in_database import agreeing, checked, create, database_of
from rule_checks import ROW_CASES

from assay.sources.databases.sqlite.reader import SqliteReader

TEXTS = ["abc", "ABC", "abc ", " abc", "\u00a0", "", None, "N/A", "unknown", "straße", "it's", "a.c", "10", "9", "Z"]
TODAY = datetime.datetime.now(datetime.UTC).date()
COLUMNS = {
    "id": ("int", None),
    "code": ("text", None),
    "n": ("int", [0, 1, 2, 3, -7, 2_000_000_000, None]),
    "price": ("money", [0, 0.1, 1, 2.5, -2.5, 9_999_999.99, None]),
    "x": ("float", [0.0, 0.1, 1.0, 2.5, -3.5, None]),
    "s": ("text", TEXTS),
    "digits": ("text", ["1", "1.0", "2", "30", "4", "5", "6", "7", "8", "9", "oops", "n/a", None]),
    "day": ("date", ["2024-02-29", "2024-03-01", "1999-12-31", str(TODAY - datetime.timedelta(3)), None]),
    "stamp": ("moment", ["2024-02-29 23:59:59", "2024-03-01 00:00:00", "2024-03-01 10:30:00.5", None]),
    "ok": ("flag", [True, False, None]),
}
EVERYWHERE = [
    "required: n",
    "column: n, min: 1, max: 3",
    "check: n > id, where: n < 100, max_failed: 10%",
    "unique: id",
    "unique: n, where: id < 9",
    "unique: n, match_nulls: true",
    "column: n, references: {table: parents, column: id}",
    "column: n, references: {column: id}",
    "check: known or n = 0, lookups: {known: {column: n, references: {table: parents, column: id}}}",
    "row_count: {min: 100}",
    "columns: [id, gone]",
    "check: max(n) < 5",
]
WHERE_TESTED = [
    "required: [s, x, price]",
    "required: digits",
    "required: s, as_stored: true",
    "check: s is null or n > 0",
    "column: s, in: [abc, Z]",
    "column: s, not_in: [abc, N/A], as_stored: true",
    "column: s, length: 3",
    "check: s < 'a'",
    "column: price, above: 0",
    "column: x, in: [0.1, 1]",
    "column: n, type: integer",
    "unique: s",
    "unique: [s, n], match_nulls: true",
    "column: s, references: {table: parents, column: name}",
    "column: [n, s], references: {table: parents, column: [id, name]}, as_stored: true",
    "column: price, references: {table: parents, column: id}",
]
ANYWHERE = [
    "unique: [day, stamp, ok], match_nulls: true",
    "column: s, matches: 'a.c'",
    "column: day, fresh: 1 day, severity: warning",
    "column: stamp, max: 2024-02-29",
    "column: stamp, type: date",
    "column: price, type: integer",
    "check: stamp >= day",
    "check: ok",
    "check: 10 // n > 1",
    "check: n * n * n * n * n > 0",
    "check: \"cast(s as date) is null or s = ''\"",
    "unique: digits",
    "column: digits, references: {table: parents, column: id}",
    "column: day, type: date, format: dd.MM.yyyy",
    "query: select id from things where n = 2 and id not in (select id from parents)",
]
ON_COUNTS = ["column: digits, min: 2", "column: s, class: email", "check: md5(s) < '8'"]
ON_COUNTS += ["query: select count(*) from things having count(*) = 150"]
ON_COLUMNS = ["check: md5(s) < md5(code)", "check: n >= lag(n) over (order by id)"]
METRICS = [
    *(f"value: {name}({column})" for name in ("sum", "avg", "min") for column in ("n", "price", "x")),
    *(f"value: {name}" for name in ("max(s)", "max(day)", "min(stamp)", "count(s)", "count(distinct s)", "median(n)")),
    "value: sum(n) // 7 + count(*) filter (where ok), where: id > 5, min: 0",
    "value: avg(price), where: id < 0, min: 0",
    "value: sum(digits)",
]


@pytest.fixture(scope="module", params=["postgres", "mariadb", "sqlite", "duckdb", "trino", "firebird"])
def shop(request):
    database, draw = database_of(request, request.param), random.Random(1)
    ids = draw.sample(range(1, 151), 150)
    rows = [
        [n, draw.choice([f"{n}", f"k{n}", f"K{n}"]), *(draw.choice(cells) for _, cells in [*COLUMNS.values()][2:])]
        for n in ids
    ]
    create(database, "things", {name: kind for name, (kind, _) in COLUMNS.items()}, rows)
    create(database, "parents", {"id": "int", "name": "text"}, [[1, "abc"], [1, "Z"], [3, "10"], [None, None]])
    return database


def test_every_kind_of_rule_gives_the_result_of_a_copy(shop, tmp_path):
    rules = [*EVERYWHERE, *WHERE_TESTED, *ANYWHERE, *ON_COUNTS, *ON_COLUMNS]
    results = agreeing(shop, "things", rules, METRICS, key=["id"], folder=tmp_path)
    expected = dict.fromkeys(EVERYWHERE, "database") | dict.fromkeys(ON_COLUMNS, "columns")
    if shop.scheme != "firebird":
        expected |= dict.fromkeys(WHERE_TESTED, "database") | dict.fromkeys(ON_COUNTS, "counted values")
    elsewhere = {
        name: results[name].why_not_in_database for name in expected if results[name].tested_on != expected[name]
    }
    assert elsewhere == {}
    assert all(bool(each.why_not_in_database) == (each.tested_on != "database") for each in results.values())
    assert len(results["required: digits"].failing_keys) == 20


@pytest.mark.parametrize(("key", "bad_rows"), [(["ok", "code"], False), ([], True)])
def test_failing_rows_are_those_of_a_copy_whatever_the_key(shop, tmp_path, key, bad_rows):
    rules = ["check: n < 3", "check: id > 200", "unique: n", ON_COUNTS[0], ON_COLUMNS[0]]
    results = agreeing(shop, "things", rules, key=key, bad_rows=bad_rows, folder=tmp_path)
    assert results["check: n < 3"].tested_on == "database" or shop.scheme == "firebird"


def test_text_that_is_plainly_integers_stays_in_the_database(shop, tmp_path):
    columns = {
        "plain": ["0", "7", "7", " ", None, "3", "20240131", "9" * 18],
        "padded": ["0", "7", "07", "1", "2", "3", "4", "5"],
        "dated": [f"2024010{day}" for day in range(1, 8)] + ["3"],
    }
    create(shop, "texts", {"n": "int"} | dict.fromkeys(columns, "text"), zip(range(8), *columns.values(), strict=True))
    forms = ["unique: {}", "check: {} > n", "column: {}, references: {{table: parents, column: id}}"]
    forms += ["column: n, references: {{column: {}}}", "column: {}, in: ['07', '3']", "column: {}, type: integer"]
    rules = [form.format(name) for name in columns for form in forms]
    results = agreeing(shop, "texts", rules, ["value: max(plain)"], key=["n"], folder=tmp_path)
    assert {results[form.format("plain")].tested_on for form in forms} == {"database"} or shop.scheme == "firebird"


def test_sqlite_indexes_each_join_whatever_the_types_of_its_keys(request, monkeypatch):
    database, rows, plans = database_of(request, "sqlite"), SqliteReader.rows, []
    columns = {"n": "int", "x": "float", "s": "text"}
    create(database, "t", columns, [[1, 1.5, "1"], [2, 2.0, "3"]])

    def explaining(reader, sql):
        plans.extend(step[3] for step in rows(reader, f"EXPLAIN QUERY PLAN {sql}") if b"LEFT-JOIN" in step[3])
        return rows(reader, sql)

    monkeypatch.setattr(SqliteReader, "rows", explaining)
    pairs = [("n", "x", False), ("n", "s", False), ("n", "s", True), ("s", "n", True)]
    rules = [{"column": own, "references": {"column": to}, "as_stored": stored} for own, to, stored in pairs]
    checked(database.url(), "t", {"rules": rules}, values=False)
    assert [b"AUTOMATIC" in plan for plan in plans] == [True] * len(pairs)


def random_rule(draw):
    def number():
        one, other = (draw.choice(["n", "price", "x", "id", "length(s)", "2", "0.1"]) for _ in range(2))
        return draw.choice([one, one, f"abs({one})", f"coalesce({one}, 1)", f"({one} {draw.choice('+-*/%')} {other})"])

    def condition(depth):
        if depth and draw.random() < 0.5:
            return f"({condition(depth - 1)} {draw.choice(['and', 'or', 'and not'])} {condition(depth - 1)})"
        operator = draw.choice(["=", "<>", "<", ">=", "is distinct from"])
        text = draw.choice(["s", "s", "code", "trim(s)", "upper(s)", "digits"])
        moment = draw.choice(["day", "stamp"])
        tests = [f"{number()} {operator} {number()}", f"{text} {operator} '{draw.choice(['abc', 'Z', '9', 'k5'])}'"]
        tests += [f"{draw.choice([*COLUMNS])} is null", f"\"{moment}\" {operator} '2024-03-01'", f"{text} like '%b_'"]
        return draw.choice(tests)

    def quoted(sql):
        return "'" + sql.replace("'", "''") + "'"

    columns = f"[{', '.join(draw.sample([*COLUMNS][1:], draw.randint(1, 2)))}]"
    rule = draw.choice([f"required: {columns}", f"unique: {columns}", *[f"check: {quoted(condition(2))}"] * 4])
    return rule + draw.choice(["", ", as_stored: true", f", where: {quoted(condition(1))}"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASSAY_SEEDS", "1"))))
def test_random_rules_give_the_result_of_a_copy(shop, tmp_path, seed):
    draw = random.Random(f"{shop.scheme} {seed}")
    results = agreeing(shop, "things", [random_rule(draw) for _ in range(12)], key=["id"], folder=tmp_path)
    assert any(result.tested_on == "database" for result in results.values()) or shop.scheme == "firebird"


def test_text_that_holds_other_types_is_read_as_in_a_file(request, tmp_path):
    """Each case has a column of its own, padded with nulls. Unlike a file, a database tells those from empty text."""
    database, cells = database_of(request, "sqlite"), [cells.split("|") for _, cells, _ in ROW_CASES]
    rows = [[n, *row] for n, row in enumerate(itertools.zip_longest(*cells), 1)]
    create(database, "t", {"n": "int"} | {f"a{at}": "text" for at in range(len(cells))}, rows)
    rules = [re.sub(r"(?i)(?<!/)\ba\b", f"a{at}", rule) for at, (rule, _, _) in enumerate(ROW_CASES)]
    (path := tmp_path / "rules.yaml").write_text(f"rules: [{', '.join(f'{{{rule}}}' for rule in rules)}]")
    results = checked(database.url(), "t", path, key=["n"])[0].rules
    for rule, result, own, (_, _, failing) in zip(rules, results, cells, ROW_CASES, strict=True):
        found = [int(key["n"]) for key in result.failing_keys if int(key["n"]) <= len(own)]
        assert found == failing or re.search("as_stored|match_nulls|references", rule), rule
