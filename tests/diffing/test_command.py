"""`assay diff`: which tables and columns it pairs, what it refuses, and what its reports show."""

import csv
import json
import sqlite3
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from commands import assay as command

import assay
from assay.errors import AssayError
from assay.workspace.access.viewers import shown_to_viewer
from assay.workspace.runs.stored_results import restored_analysis

CARD, OTHER_CARD = "4111111111111111", "5500005555555559"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "export").mkdir()
    (tmp_path / "export/orders.csv").write_text("OrderID,city,loaded\n1,Oslo,mon\n2,<b>Bergen,mon\n3,Bodø,mon\n")
    (tmp_path / "export/shops.csv").write_text("id\n1\n")
    with sqlite3.connect("shop.db") as database:
        database.executescript(
            """CREATE TABLE orders (order_id integer PRIMARY KEY, town text, loaded text);
            INSERT INTO orders VALUES (1, 'Oslo', 'tue'), (2, '=BERGEN', 'tue'), (4, 'Molde', 'tue');
            CREATE TABLE orders_v2 AS SELECT * FROM orders;
            CREATE TABLE staff (id integer)"""
        )


def test_the_command_writes_every_report_and_exits_with_the_verdict(tmp_path):
    options = ["--rename", "city=town", "--ignore", "load*", "--rows", "rows.csv", "-o", "r.html", "-o", "r.xml"]
    shown = command("diff", "export/orders.csv", "shop.db", *options, status=1).stdout
    assert "city differs in 1 row\n  <b>Bergen → =BERGEN\n  OrderID = 2" in shown
    assert shown.endswith("Different  1 row changed, 1 row only on the left, 1 row only on the right.\n")
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [
            ["table", "change", "key", "column", "left", "right"],
            ["orders", "only_left", "OrderID=3", "", '{"OrderID": "3", "city": "Bodø"}', ""],
            ["orders", "only_right", "OrderID=4", "", "", '{"OrderID": "4", "city": "Molde"}'],
            ["orders", "changed", "OrderID=2", "city", "<b>Bergen", "'=BERGEN"],
        ]
    assert "&lt;b&gt;Bergen" in (page := (tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "<b>" not in page
    assert ElementTree.parse("r.xml").getroot().attrib == {
        "name": "assay diff",
        "tests": "3",
        "failures": "2",
        "errors": "0",
    }
    command("diff", "export/orders.csv", "gone.db", "-o", "r.xml", status=2)
    assert ElementTree.parse("r.xml").getroot().get("errors") == "1"


def pairs(left, right, **options):
    result = assay.diff(left, right, **options)
    return (
        [(each.left.name, each.right.name) for each in result.tables],
        result.tables_only_left,
        result.tables_only_right,
    )


def test_tables_pair_by_name():
    assert pairs("export", "shop.db") == ([("orders", "orders")], ["shops"], ["orders_v2", "staff"])
    assert pairs("export", "shop.db", table="s*") == ([], ["shops"], ["staff"])
    assert pairs("export/shops.csv", "shop.db", table="staff") == ([("shops", "staff")], [], [])
    assert pairs("shop.db", "shop.db", table="orders=orders_v2") == ([("orders", "orders_v2")], [], [])


def test_a_folder_of_one_file_does_not_hide_the_tables_that_it_lacks(tmp_path):
    (tmp_path / "export/shops.csv").unlink()
    assert pairs("export", "shop.db")[2] == ["orders_v2", "staff"]


def test_two_schemas_of_one_database_pair(postgres):
    for schema in ("old", "new"):
        postgres.run(f"CREATE SCHEMA {schema}", *(f"CREATE TABLE {schema}.{name} AS SELECT 1 AS id" for name in "ab"))
    postgres.run("ALTER TABLE new.b RENAME TO c")
    assert pairs(postgres.url(), postgres.url(), table="old.*=new.*") == ([("old.a", "new.a")], ["old.b"], ["new.c"])


def test_a_column_on_one_side_is_a_difference_and_suggests_a_rename():
    result = assay.diff("export/orders.csv", "shop.db", ignore="loaded", where="true")
    assert (result.tables[0].columns_only_left, result.tables[0].columns_only_right) == (["city"], ["town"])
    assert "--rename city=town" in str(result)
    assert not assay.diff(pa.table({"id": [1]}), pa.table({"id": [1], "more": [None]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "ordr_id"}, "--key: There is no column 'ordr_id' in either side. Did you mean 'order_id'"),
        ({"key": "city"}, "--key: Both sides must have"),
        ({"ignore": "laoded"}, "--ignore: .* Did you mean 'loaded'"),
        ({"rename": {"town": "city"}}, "--rename: There is no column 'town' in the left side"),
        ({"rename": {"city": "town", "loaded": "town"}}, "two columns the same name"),
        ({"ignore": "*"}, "no column in common"),
        ({"table": "ordrs"}, "no table 'ordrs'. Did you mean 'orders'"),
        ({"tolerance": float("nan")}, "--tolerance"),
        ({"sample": "random,5"}, "use --where"),
        ({"rows": "export/orders.csv"}, "also an input"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(AssayError, match=message):
        assay.diff("export/orders.csv", "shop.db", **options)


def test_a_malformed_row_does_not_pass_for_an_equal_one(tmp_path):
    rows = "id,n\n" + "".join(f"{n},1\n" for n in range(30))
    (tmp_path / "a.csv").write_text(rows + "30,1,1,1\n31,1\n")
    (tmp_path / "b.csv").write_text(rows + "31,1\n")
    with pytest.raises(AssayError, match="1 malformed row"):
        assay.diff("a.csv", "b.csv")
    assert assay.diff("a.csv", "b.csv", max_malformed=1).equal


def all_that_is_shown(**options):
    left = pa.table({"card": [CARD, "4012888888881881"], "password": ["hunter2!", "s3cret-x"], "n": [77001, 77002]})
    right = pa.table({"card": [CARD, OTHER_CARD], "pw": ["HUNTER2!", "s3cret-y"], "n": [77003, 77002]})
    result = assay.diff(left, right, key="card", rename={"password": "pw"}, rows=True, **options)
    return " ".join([str(result), result.to_json(), result.to_html(), result.to_junit(), str(result.rows.to_pylist())])


def test_values_are_masked_as_in_other_reports():
    sensitive = [CARD, OTHER_CARD, "hunter2!", "HUNTER2!", "s3cret", "capitals"]
    assert [text for text in [*sensitive, "77003"] if text in all_that_is_shown()] == ["77003"]
    assert all(text in all_that_is_shown(show_sensitive=True) for text in sensitive)
    assert not any(text in all_that_is_shown(values=False) for text in [*sensitive, "7700", "1111"])


def test_no_part_of_a_secret_shows_in_a_damaged_cell_or_a_pattern():
    urls = [f"postgresql://app{n}:hunter2pw@db/x" for n in range(3)]
    tables = (pa.table({"id": range(3), "target": [url[:cut] for url in urls]}) for cut in (None, -7))
    result = assay.diff(*tables, rows=True)
    assert result.tables[0].changed == 3
    assert "hunter" not in result.to_json() + str(result.rows.to_pylist())
    assert "pw@" not in result.to_json()


def test_a_sensitive_column_is_masked_however_late_its_values_come():
    late = [None] * 2_100 + [f"{n}45{n}6789" for n in range(1, 6)]
    left = pa.table({"id": range(len(late)), **{name: [0] * len(late) for name in "abcde"}, "ssn": late})
    right = pa.table({"id": left["id"], **dict.fromkeys("abcde", left["id"]), "ssn": pa.nulls(len(late))})
    result = assay.diff(left, right, rows=True)
    assert not any(number in result.to_json() + str(result.rows["left"].to_pylist()) for number in late[-5:])


def test_an_ignored_name_is_that_name_alone():
    assert not assay.diff(
        pa.table({"k": [1], "id": [1], "_id": [1]}), pa.table({"k": [1], "id": [2], "_id": [2]}), ignore="_id"
    )


@pytest.mark.parametrize("grant", ["SELECT (id)", "INSERT", "SELECT"])
def test_what_a_login_cannot_see_does_not_pass_for_equal(postgres, tmp_path, grant):
    role = f"r{postgres.name}"
    postgres.run(
        f"CREATE ROLE {role} LOGIN PASSWORD 'x'",
        *(f"CREATE TABLE {name} AS SELECT 1 AS id, 2 AS pay" for name in ("open", "closed")),
        f"GRANT SELECT ON open TO {role}",
        f"GRANT {grant} ON closed TO {role}",
        f"ALTER TABLE closed {'ENABLE' if grant == 'SELECT' else 'DISABLE'} ROW LEVEL SECURITY",
    )
    url = postgres.url(role, "x")
    with pytest.raises(AssayError, match=r"'closed' in .* cannot be compared whole.*--visible-only"):
        assay.diff(url, url)
    assert assay.diff(url, url, table="open")
    steps = [{"name": name, "use": "read", "source": url, "table": "closed"} for name in "ab"]
    (tmp_path / "job.yaml").write_text(json.dumps({"steps": [*steps, {"use": "diff", "with": "a"}]}))
    with pytest.raises(AssayError, match="no SELECT permission" if grant == "INSERT" else "visible_only: true"):
        assay.run("job.yaml")
    assert "closed" in str(assay.diff(url, url, visible_only=True))


def test_a_column_that_mariadb_does_not_list_is_noticed(mariadb):
    user = mariadb.name[:20]
    mariadb.run("CREATE TABLE t AS SELECT 1 AS id, 2 AS pay", f"GRANT SELECT (id) ON t TO {user} IDENTIFIED BY 'x'")
    with pytest.raises(AssayError, match="not all of its columns can be read"):
        assay.diff(mariadb.url(user, "x"), mariadb.url())


def test_a_table_equals_what_copy_writes_of_it(postgres, tmp_path):
    cells = "n AS id, 'ab'::char(5) AS code, 'AB'::bytea AS raw, n::money AS paid, n = 1 AS yes, '10:00'::time AS at"
    postgres.run(f"CREATE TABLE t AS SELECT {cells} FROM generate_series(1, 3) n")
    with postgres.connect() as connection, connection.cursor().copy("COPY t TO STDOUT CSV HEADER") as copy:
        (tmp_path / "t.csv").write_bytes(b"".join(copy))
    assert assay.diff(postgres.url(), "t.csv").equal


def test_a_job_writes_nothing_if_its_rows_differ(tmp_path):
    steps = [
        {"name": "stored", "use": "read", "source": "shop.db", "table": "orders"},
        {"use": "read", "source": "export/orders.csv"},
        {"use": "diff", "with": "stored", "rename": {"city": "town"}, "to": "diff.html"},
        {"use": "write", "to": "out.csv"},
    ]
    (tmp_path / "job.yaml").write_text(json.dumps({"steps": steps}))
    result = assay.run("job.yaml")
    assert (bool(result), (tmp_path / "out.csv").exists(), (tmp_path / "diff.html").exists()) == (False, False, True)
    stored = result.to_dict()
    assert "Molde" in str(restored_analysis("diff", stored["results"][0]["report"]).to_html())
    assert "Molde" not in json.dumps(shown_to_viewer(stored))
