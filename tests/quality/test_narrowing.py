import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import assay
from assay import AssayError
from assay.sources.model import Narrowing

ORDERS = """id,parent,day,amount,state
1,,25/01/2024,5,open
2,1,01/02/2024,-1,paid
3,1,25/01/2024,-2,paid
4,3,01/02/2024,7, open
5,9,01/02/2024,-3,paid
6,1,26/01/2024,oops,paid
"""
FEBRUARY = "day = '2024-02-01'"


@pytest.fixture
def orders(tmp_path):
    (path := tmp_path / "orders.csv").write_text(ORDERS)
    return path


def test_a_check_sees_only_the_rows_and_names_them_as_the_file_does(orders):
    rules = [
        {"check": "amount > 0"},
        {"column": "parent", "references": {"column": "id"}},
        {"check": "month(day) = 2"},  # Only the rows that are left out prove that the day comes first.
        {"row_count": 3},
        {"query": "select id from orders where amount < 0"},
    ]
    check = assay.check(orders, where=FEBRUARY, rules=rules, key="id", cells=True, bad_rows=True)
    (table,) = check.tables
    assert [(rule.failed, rule.rows) for rule in table.rules] == [(2, [2, 5]), (1, [5]), (0, []), (0, []), (2, [])]
    assert table.rules[0].failing_keys == [{"id": "2"}, {"id": "5"}]
    assert [each.row for each in table.marked_rows] == [int(each.cells[0]) for each in table.marked_rows]
    assert check.bad_rows.select(["row", "id"]).to_pydict() == {"row": [2, 5], "id": ["2", "5"]}
    assert {"row": 4, "value": " open"} in check.cells.select(["row", "value"]).to_pylist()
    assert [4] in [finding.rows for finding in table.findings]
    assert json.loads(check.to_json())["tables"][0]["narrowing"] == {"where": FEBRUARY, "columns": None}
    for report in (check.to_html(), check.to_junit(), str(check)):
        assert "Only the rows where day = " in report


@pytest.mark.parametrize(
    ("where", "keywords", "ids"),
    [
        ("amount > 0", {}, ["1", "4", "6"]),
        ("amount > 0 and state = 'open'", {}, ["1"]),
        ("id > 9", {}, []),
        ("id > 2", {"sample": "sequential,2"}, ["3", "4"]),
        ("id > 1", {"sample": "every_nth,9,2"}, ["3", "5"]),
        (None, {"sample": "every_nth,9,2"}, ["2", "4", "6"]),
    ],
)
def test_a_profile_is_of_the_rows_and_columns_that_are_picked(orders, where, keywords, ids):
    (table,) = assay.profile(orders, where=where, columns="ID", **keywords).tables
    assert [column.name for column in table.columns] == ["id"]
    assert sorted(each.value for each in table.columns[0].values) == ids
    assert table.narrowing == Narrowing(where, ["id"])
    assert ("1 cell of amount cannot be read" in str(table.notes)) == ("amount" in str(where))


def test_a_workbook_keeps_its_addresses(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Orders"], [], ["id", "note", "amount"], *([n, "x", -1 if n in (2, 5) else n] for n in range(1, 7))]:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    marked = tmp_path / "marked.xlsx"
    check = assay.check(path, where="id > 3", columns="amount", rules={"check": "amount > 0"}, marked=marked)
    assert (check.tables[0].rules[0].rows, check.tables[0].rules[0].addresses) == ([5], ["Sheet!C8"])
    sheet = openpyxl.load_workbook(marked)["Sheet"]
    assert [cell.coordinate for row in sheet.iter_rows() for cell in row if cell.comment] == ["C8"]


def test_a_column_that_is_left_out_still_hides_a_secret(tmp_path):
    pq.write_table(pa.table({"name": ["db_password"], "value": ["hunter2-Zq8"]}), path := tmp_path / "t.parquet")
    assert "hunter" not in assay.profile(path, columns="value").to_json()
    check = assay.check(path, columns="value", rules=[{"query": "from t"}, {"column": "value", "length": 1}])
    assert "hunter" not in check.to_json()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"where": "amount > 0"}, "'amount', which is in orders, but not in people. Name the tables"),
        ({"where": "amont > 0"}, "--where: There is no column 'amont'"),
        ({"where": "amont > 0", "table": "orders"}, "--where: There is no column 'amont'"),
        ({"where": " "}, "--where: The condition is empty"),
        ({"where": "id in (from people)"}, "--where: .*subquery"),
        ({"where": "count(*) > 1"}, "aggregate"),
        ({"where": "id + 1"}, "true or false"),
        ({"where": "day > 2024-01-31"}, "arithmetic"),
        ({"columns": ["id", "nmae"]}, "no column 'nmae'"),
        ({"columns": "id", "table": "orders", "rules": {"required": "state"}}, "'state', which is not among the --col"),
        ({"columns": "name", "rules": {"row_count": 1}}, "orders has rules, but none of the --columns"),
    ],
)
def test_what_does_not_fit_is_refused(orders, keywords, message):
    (orders.parent / "people.csv").write_text("id,name\n1,Ada\n")
    with pytest.raises(AssayError, match=message):
        assay.check(orders.parent, **keywords)


def test_a_part_is_compared_only_with_a_part(orders):
    whole, january = assay.profile(orders), assay.profile(orders, where="day < '2024-02-01'")
    assert assay.check(orders, where=FEBRUARY, columns=["id", "day"], baseline=january)
    rules = {"rules": [{"columns": ["id", "day"]}], "optional": ["parent"]}
    assert assay.check(orders, columns="id", baseline=whole, rules=rules)
    assert assay.check(orders, baseline=assay.profile(orders, columns="id"))
    for keywords in ({"where": FEBRUARY, "baseline": whole}, {"baseline": january}):
        with pytest.raises(AssayError, match="would seem to have drifted"):
            assay.check(orders, **keywords)


def test_the_key_names_rows_but_is_not_scored_if_the_columns_leave_it_out(orders, postgres):
    postgres.run(
        "create table t (id int primary key, amount int, s text)", "insert into t values (7, -1, 'a'), (8, null, 'b')"
    )
    rules = {"check": "amount > 0"}
    plain, keyed = (assay.check(orders, columns="amount", rules=rules, key=key).tables[0] for key in (None, "id"))
    assert (keyed.score, keyed.columns, keyed.narrowing) == (plain.score, plain.columns, plain.narrowing)
    assert keyed.rules[0].failing_keys == [{"id": str(row)} for row in plain.rules[0].rows] != []
    for where, rules_only, place in ((None, False, None), (None, True, "database"), ("md5(s) > ''", True, "copy")):
        check = assay.check(postgres.url(), where=where, columns="amount", rules=rules, rules_only=rules_only)
        assert [(rule.failing_keys, rule.tested_on) for rule in check.tables[0].rules] == [([{"id": "7"}], place)]


def test_a_job_reads_only_the_rows_that_are_picked(orders):
    out = orders.with_name("out.csv")
    read = {"use": "read", "source": orders, "where": FEBRUARY, "columns": ["id"]}
    assert assay.run([read, {"use": "write", "to": out}])
    assert out.read_text().split() == ["id", "2", "4", "5"]


def test_a_database_sends_only_what_is_needed(postgres):
    postgres.run(
        "create table base (id int, s text); insert into base values (1, 'a'), (2, 'b'), (3, 'c');"
        "create view t as select id, s, 1 / (id - 1) as bad_in_row_1, 1 / (id - id) as always_bad from base"
    )
    for where, rows in (("id > 1", 2), ("id > 1 and jaro_similarity(s, 'c') = 1", 1)):
        (table,) = assay.profile(postgres.url(), table="t", where=where, columns=["bad_in_row_1"]).tables
        assert (table.rows, table.narrowing) == (rows, Narrowing(where, ["bad_in_row_1"]))


def test_a_condition_that_a_database_cannot_test_fetches_only_the_columns_of_the_rules(postgres):
    postgres.run("create view t as select n, n::text || 'x' as s, 1 / (n - n) as bad from generate_series(1, 3) n")
    rules = {"rules": [{"check": "n > 2"}], "optional": ["bad"]}
    (table,) = assay.check(postgres.url(), where="split_part(s, 'x', 1) <> '1'", rules=rules, rules_only=True).tables
    assert [(rule.failed, rule.checked, rule.tested_on) for rule in table.rules] == [(1, 2, "columns")]


def test_a_database_picks_the_rows_that_a_file_does(postgres, orders):
    rows = ", ".join(str(tuple(line.split(","))) for line in ORDERS.splitlines()[1:]).replace("''", "null")
    postgres.run(
        "create table orders (id int primary key, parent int, day text, amount text, state text)",
        f"insert into orders values {rows}",
    )
    rules = [
        {"column": "parent", "references": {"column": "id"}},
        {"row_count": 2},
        {"query": "select id from orders"},
        {"columns": ["id", "parent", "day", "amount", "state"], "exact": True},
    ]
    for where in ("id > 2 and state = 'paid'", FEBRUARY, "amount > 0 and id <> 4"):
        there, here = (
            assay.check(source, where=where, columns=["id", "parent"], rules=rules, rules_only=True, key="id").tables[0]
            for source in (postgres.url(), orders)
        )
        assert (there.rows, there.narrowing) == (here.rows, here.narrowing)
        for ours, theirs in zip(here.rules, there.rules, strict=True):
            assert (ours.failed, ours.failing_keys) == (theirs.failed, theirs.failing_keys), (where, ours.name)
