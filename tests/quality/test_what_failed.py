"""What a failed rule shows of itself: the rows that broke it in a database, and the aggregates that it compared."""

import pytest
from in_database import Relay, create, database_of

import assay
from assay.engine import open_engine
from assay.errors import AssayError
from assay.progress import silent
from assay.quality.check import subjects_of
from assay.quality.in_database.checked_table import rows_that_broke
from assay.report.outcomes import outcomes
from assay.sources import ReadContext, ReadOptions, find_all

CARDS = ["4111111111111111", "5500005555555559", "4012888888881881"]


def broke(source, rule, window):
    with open_engine() as engine:
        context = ReadContext(engine, ReadOptions(), silent)
        rules = assay.load_rules({"key": "id", "rules": [{"required": "id"}, rule]})
        (subject,) = subjects_of(find_all([source], context), context, rules)
        found = rows_that_broke(subject, subject.all_rules().rules[1], lambda _: window)
        return found.rule.failed, found.rows["id"].to_pylist()


def test_only_a_window_of_the_failing_rows_travels(request):
    database = database_of(request, "postgres")
    database.run("CREATE TABLE t AS SELECT n AS id, n % 2 AS odd, md5(n::text) FROM generate_series(40000, 1, -1) n")
    with Relay(database) as relay:
        assert broke(relay.database.url(), {"check": "odd = 0"}, slice(50, 53)) == (20_000, [101, 103, 105])
    assert relay.sent < 500_000  # The failing rows alone take a megabyte.


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_the_rows_of_a_rule_that_the_database_cannot_test(request, kind):
    database = database_of(request, kind)
    create(database, "t", {"id": "int", "n": "int"}, [(9, 1), (3, 7), (5, 8), (4, 9), (1, 0)])
    assert broke(database.url(), {"check": "n <= avg(n) OVER ()"}, slice(1, 9)) == (3, [4, 5])
    assert broke(database.url(), {"check": "n >= 0"}, slice(0, 9)) == (0, [])


@pytest.fixture(scope="module", params=["file", "duckdb"])
def source(request, tmp_path_factory):
    rows = [(1, 2, CARDS[0]), (2, 2, CARDS[1]), (3, 8, CARDS[2])]
    if request.param == "file":
        path = tmp_path_factory.mktemp("file") / "t.csv"
        path.write_text("id,n,card\n" + "".join(f"{id},{n},{card}\n" for id, n, card in rows))
        return path
    create(database := database_of(request, "duckdb"), "t", {"id": "int", "n": "int", "card": "text"}, rows)
    return database.url()


def seen(source, checks, **options):
    result = assay.check(source, rules=[{"check": each} for each in checks], rules_only=True, **options)
    assert CARDS[1] not in result.to_json()
    return [each.seen for each in outcomes(result, result.tables[0]) if each.group == "rule"]


def test_a_failed_check_on_aggregates_tells_them(source):
    expected = {
        "count(distinct n) = count(*)": "count(DISTINCT n) is 2; count(*) is 3",
        "coalesce(avg(n) >= 5 and avg(n) <= 9, true)": "avg(n) is 4",
        "sum(n) between 1 and 5": "sum(n) is 12",
        "max(card) = '0'": "max(card) is ************5559",
        "bool_and(n > 2)": "It does not hold.",
        "string_agg(repeat('x', 30) || n) = 'y'": "It does not hold.",
        "min(n) = 2": "3 rows checked",
    }
    assert seen(source, expected) == list(expected.values())
    assert seen(source, ["max(n) < count(*)"], values=False) == ["count(*) is 3"]


def test_a_misspelt_key_among_several_tables(request):
    database = database_of(request, "sqlite")
    for name in ("a", "b"):
        create(database, name, {"serial": "int"}, [(1,)])
    with pytest.raises(AssayError, match="Did you mean 'serial'"):
        assay.check(database.url(), rules={"required": "serial"}, rules_only=True, key="serail")
