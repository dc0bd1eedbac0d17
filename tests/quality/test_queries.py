import json
import signal
import sqlite3
import threading
import time

import pyarrow as pa
import pytest

import assay
from assay import AssayError
from assay.engine import Engine

CARD = "4111111111111111"
TABLES = {
    "rentals": "id,rented,zip\n1,05.03.2024,10115\n2,25.03.2024,999\n3,26.03.2024,10117\n",
    "codes": "id,code\n1,01234\n2,99999\n",
    "payments": (
        "id,rental_id,paid,amount,note\n"
        "9,1,2024-03-06,9999999999.50,ok\n10,2,2024-03-01,-1.00,N/A\n11,7,2024-03-02,3.00,\n2,7,2024-03-02,3.00,x\n"
    ),
    "dirty": "id,amount\n1,5\n2,oops\n3,7\n",
    "settings": "name,value\ndb_password,hunter3-Zq8\n",
    "staff": (
        "id,boss,password,card,site\n"
        f"1,2,hunter2-Zq8,{CARD},https://ann:s3cretpw@example.org/\n2,1,Tr0ub4dor&3,5555555555554444,none here\n"
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for name, text in TABLES.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def results(source, *queries, **keywords):
    rules = [each if isinstance(each, dict) else {"query": each} for each in queries]
    return assay.check(source, rules=rules, rules_only=True, **keywords).tables[0].rules


def test_a_query_fails_for_each_row_that_it_gives(folder):
    cases = {
        "select p.id from payments p join rentals r on r.id = p.rental_id where p.paid < r.rented": ["10"],
        "select id from payments p where not exists (select * from Rentals where id = p.rental_id)": ["2", "11"],
        "with all_rows as (select * from payments) select * from all_rows where amount < 0; -- note": ["10"],
        "select rental_id from payments except select id from rentals": ["7"],
        "select rental_id, count(*) from payments group by 1 having count(*) > 1": ["7"],
        "select a.id from payments a join payments b using (paid, amount) where a.id < b.id": ["2"],
        "select id from payments order by amount desc, id limit 2": ["9", "2"],
        "select id from payments where note is null": ["10", "11"],
        "select id from payments where amount * amount > 1000": ["9"],
        "select code || '!' from codes where code > 2000": ["99999!"],
        "select id from codes where id::text like '1%' and id > 0": ["1"],
        "select id from codes where code like '0%' and try_cast(code as int) > 5": ["1"],
        "select repeat('x', 5000)": ["x" * 200],
        "select zip from rentals where length(zip) <> 5": ["999"],
        "select count(*) from rentals having count(*) <> (select count(*) from payments)": ["3"],
        "with rentals as (select id from rentals where id > 2) from rentals": ["3"],
        "select * from dirty where id > 2": ["3"],
        "select id from dirty where try_cast(amount as int) is null": ["2"],
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 3) from n": ["1", "2", "3"],
        "with recursive up as (select boss from staff where id = 1 union select s.boss from staff s, up "
        "where s.id = up.boss) from up": ["1", "2"],
        "select shop.payments.id from shop.payments where id > 100": [],
    }
    for (query, expected), rule in zip(cases.items(), results(folder / "payments.csv", *cases), strict=True):
        firsts = [next(iter(row.values())) for row in rule.failing_keys]
        assert (rule.failed, rule.passed, rule.message) == (len(expected), not expected, None), query
        assert firsts == expected or "staff" in query, query


def test_a_cell_that_a_query_cannot_read_fails_it(folder):
    query = "select id from dirty where amount < 0"
    strict, as_stored = results(folder / "payments.csv", query, {"query": query, "as_stored": True})
    assert (strict.passed, strict.failed) == (False, 0)
    assert strict.message == "1 cell of dirty.amount cannot be read as a number."
    assert as_stored.passed


def test_a_query_that_cannot_be_evaluated_leaves_the_others_alone(folder):
    endless, wide, senseless, respelt, allowed = results(
        folder / "payments.csv",
        "with recursive n(i) as (select 1 union all select i + 1 from n) from n",
        "with recursive n(i) as (select 1 union all select i from n, payments a, payments b) from n",
        "select id, count(*) from payments",
        "select id from codes where code::text like '0%' and code > 5",
        {"query": "from payments where rental_id = 7", "max_failed": "50%"},
    )
    assert "does not end" in endless.message
    assert "too many rows" in wide.message
    assert "makes no sense" in senseless.message
    assert "needs codes.code both as the text" in respelt.message
    assert [rule.failed for rule in (endless, wide, senseless, allowed)] == [None, None, None, 2]
    assert allowed.passed


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select 1; select 2", "one SELECT"),
        ("drop table payments", "one SELECT"),
        ("with gone as (delete from payments returning id) from gone", "one SELECT"),
        ("from read_csv('payments.csv')", "table function"),
        ("select 1 where exists (from range(5))", "table function"),
        ("from (describe payments)", "DESCRIBE"),
        ("from payments using sample 1", "sample"),
        ("from payments order by current_setting('threads')", "current_setting"),
        ("from payments a join payments b on version() = ''", "version"),
        ("from payments where paid > 2024-01-31", "arithmetic"),
        ("from 'dirty.csv'", "not among the sources"),
        ("with duckdb_settings as (from duckdb_settings) from duckdb_settings", "not among the sources"),
        ("select p.amont from payments p", "Did you mean 'amount'"),
        ("from " + ", ".join(["payments"] * 201), "too many"),
        ("from (" * 100 + "from payments" + ")" * 100, "Split it up"),
    ],
    ids=lambda text: text[:30],
)
def test_a_query_sees_only_tables(folder, query, message):
    with pytest.raises(AssayError, match=message):
        results(folder / "payments.csv", query)


def test_what_a_query_gives_is_masked_under_any_name(folder):
    queries = [
        "select id, card as n, password as word, count(*) as k from staff group by all",
        "from staff",
        "select value as v from settings",
        "select left(card::text, 8), reverse(password), split_part(site, ':', 3) from staff",
        "select s from staff s",
        "with a as (select password as x from staff), b as (select x as id from a) from b",
        "select 'a' as id union all select password from staff",
        "select id from (select password from staff) t(id)",
        "select (select max(password) from staff) as id",
        "select * replace (password as id) from staff",
        "select * from (select id as x, password as x from staff)",
        "select p.id from (select {'id': password} as p from staff)",
        "select current_date from (select password as current_date from staff)",
        "select list_transform([1], lambda s: s.password) from staff s where password <> ''",
    ]
    rules = results(folder / "payments.csv", *queries)
    shown = json.dumps([rule.failing_keys for rule in rules])
    assert all(rule.failing_keys for rule in rules)
    assert not [secret for secret in ("hunter", "retnuh", "Tr0ub", "41111111", "s3cretpw") if secret in shown]
    assert rules[0].failing_keys[0] == {"id": "1", "n": "************1111", "word": "********", "k": "1"}
    assert results(folder / "payments.csv", queries[0], show_sensitive=True)[0].failing_keys[0]["n"] == CARD
    assert results(folder / "payments.csv", queries[0], values=False)[0].failing_keys == []


def test_a_query_at_the_top_level_is_tested_once(folder):
    check = assay.check(folder, rules={"query": "from rentals join payments using (id)"}, rules_only=True)
    assert {table.name: [rule.failed for rule in table.rules] for table in check.tables if table.rules} == {
        "rentals": [1]
    }


def test_a_query_reads_whole_tables_that_the_check_leaves_out(tmp_path):
    with sqlite3.connect(path := tmp_path / "shop.db") as database:
        database.executescript(
            "create table a (id int, n int); create table b (id int); insert into a values (1, 0), (2, 0), (3, 5);"
            "insert into b values (2), (1);"
        )
    database.close()
    for keywords in {"sample": "sequential,1"}, {}:
        for query in "from A anti join b using (id)", "select x.id, x.n from A x where x.n > 0":
            assert results(path, query, table="a", **keywords)[0].failing_keys == [{"id": "3", "n": "5"}]


def test_a_signal_ends_a_query_even_just_before_it_starts():
    errors, ones = [], pa.table({"n": [1] * 2_000})

    def task():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        time.sleep(0.2)
        try:
            engine.query("select count(*) from t a, t b, t c where a.n + b.n + c.n < 0", t=ones)
        except Exception as error:
            errors.append(error)

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), Engine() as engine:
        engine.interruptibly(task)
    signal.signal(signal.SIGUSR1, before)
    assert "interrupt" in str(errors).lower()


def test_owners_default_to_the_table_and_then_to_the_file():
    rules = {
        "owner": "data",
        "rules": [{"required": "a"}, {"unique": "a", "owner": "ann"}],
        "metrics": [{"value": "max(a)"}],
    }
    table = pa.table({"a": [1]})

    def owners(rules):
        (result,) = assay.check(table, rules=rules, rules_only=True).tables
        return [each.owner for each in (*result.rules, *result.metrics)]

    assert owners(rules) == ["data", "ann", "data"]
    assert owners({**rules, "tables": {"*": {"owner": "billing"}}}) == ["billing", "ann", "billing"]
    assert owners({"required": "a", "owner": "bo"}) == ["bo"]
