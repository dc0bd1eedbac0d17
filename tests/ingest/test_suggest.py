import sqlite3
from pathlib import Path

import openpyxl
import pytest
from capturing import Follower
from ingesting import Site, SqliteFile

from assay.api.context import read_context
from assay.documents import parse_document
from assay.errors import AssayError
from assay.ingest.group import group_in
from assay.ingest.suggest import suggest_group


def suggested(location, *patterns):
    """The text, and each table's settings. The group must also load."""
    with read_context({"table": patterns}) as context:
        text = suggest_group("no", "my: shop", location, context)
    group = group_in(parse_document(text.encode(), Path("group.yaml")))
    assert (group.name, group.source) == ("no", "my: shop")
    follower = Follower(location, *group.tables)
    follower.cdc()
    tables = {each.name: each.model_dump(exclude_defaults=True, exclude={"name"}) for each in group.tables}
    return text, tables, {name: len(rows) for name, rows in follower.fetched.items()}


def watermark(key, column):
    return {"mode": "watermark", "key": key, "watermark": column, "deletes": True}


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "sqlite"])
def test_keys_and_watermarks_come_from_the_catalog_and_the_rows(kind, request, tmp_path):
    stamp = "timestamp" if kind == "postgres" else "datetime"
    statements = [
        f"CREATE TABLE orders (id integer PRIMARY KEY, created_at {stamp}, updated_at {stamp})",
        f"CREATE TABLE items (b int NOT NULL, a int NOT NULL, last_modified {stamp}, PRIMARY KEY (a, b))",
        f"CREATE TABLE events (id integer PRIMARY KEY, created_at {stamp}, changed int, updated_by int)",
        f"CREATE TABLE unstamped (id integer PRIMARY KEY, updated_at {stamp})",
        f"CREATE TABLE people (age int, person_id int NOT NULL, modified {stamp})",
        f"CREATE TABLE guests (guest_id int UNIQUE, modified {stamp})",
        "INSERT INTO guests VALUES (1, '2024-01-01 10:00:00'), (2, '2024-01-02 10:00:00')",
        f"CREATE TABLE visits (person_id int NOT NULL, amount int, modified {stamp})",
        "CREATE VIEW recent AS SELECT * FROM orders",
        "INSERT INTO orders VALUES (1, '2024-01-01 10:00:00', '2024-01-02 10:00:00')",
        "INSERT INTO unstamped VALUES (1, NULL)",
        "INSERT INTO people VALUES (30, 1, '2024-01-01 10:00:00'), (31, 2, '2024-01-02 10:00:00')",
        "INSERT INTO visits VALUES (1, 5, '2024-01-01 10:00:00'), (1, 6, '2024-01-02 10:00:00')",
    ]
    if kind == "sqlite":
        sqlite3.connect(location := tmp_path / "shop.db").executescript(";".join(statements)).connection.close()
    else:
        (server := request.getfixturevalue(kind)).run(*statements)
        location = server.url()
    text, tables, _ = suggested(location)
    expected = {name: {"key": ["id"]} for name in ("events", "orders", "unstamped")}
    expected |= {"items": {"key": ["a", "b"]}, "guests": {}, "people": {}, "visits": {}}
    if kind == "postgres":
        expected |= {
            "items": watermark(["a", "b"], "last_modified"),
            "orders": watermark(["id"], "updated_at"),
            "people": watermark(["person_id"], "modified"),
            "unstamped": watermark(["id"], "updated_at"),
        }
    assert tables == expected
    assert "'recent' is left out. It is a view." in text
    assert suggested(location, "RE*")[1] == {"recent": {}}
    with pytest.raises(AssayError, match="Did you mean 'orders'"):
        suggested(location, "order")


def test_a_key_that_repeats_past_the_sample_is_not_taken(postgres):
    postgres.run("CREATE TABLE t AS SELECT n % 25000 AS id, now() AS updated_at FROM generate_series(1, 25001) n")
    postgres.run("ALTER TABLE t ALTER id SET NOT NULL")
    assert suggested(postgres.url())[1] == {"t": {}}


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "sqlite"])
def test_the_suggested_group_loses_no_change(kind, request, tmp_path):
    database = SqliteFile(tmp_path / "shop.db") if kind == "sqlite" else request.getfixturevalue(kind)
    stamp = "updated_at timestamp" + (" NULL ON UPDATE now()" if kind == "mariadb" else "")
    cascade = "FOREIGN KEY (parent) REFERENCES parents (id) ON UPDATE CASCADE ON DELETE SET NULL"
    database.run(
        f"CREATE TABLE parents (id int PRIMARY KEY, v int, {stamp})",
        f"CREATE TABLE kids (id int PRIMARY KEY, parent int, {stamp}, {cascade})",
        "INSERT INTO parents VALUES (1, 0, '2020-01-01'), (2, 0, '2020-01-01'), (3, 0, '2024-01-01')",
        "INSERT INTO kids VALUES (1, 1, '2020-01-01'), (2, 2, '2020-01-01'), (3, 3, '2024-01-01')",
    )
    with read_context({}) as context:
        site = Site(database, str(tmp_path / "copy"), suggest_group("sales", "shop", database.url(), context))
    site.run()
    for change in (
        "UPDATE parents SET v = 7, updated_at = updated_at WHERE id = 1",  # as a program that saves whole rows does
        "UPDATE parents SET id = 10 WHERE id = 1",
        "DELETE FROM parents WHERE id = 2",
    ):
        database.run(*(["PRAGMA foreign_keys = ON"] if kind == "sqlite" else []), change)
        site.run()
        site.assert_in_step("id, v", "parents")
        site.assert_in_step("id, parent", "kids")
    assert site.rows("id, parent", "kids") == [(1, 10), (2, None), (3, 3)]


def test_names_stay_text(postgres):
    postgres.run(
        'CREATE SCHEMA "a: b"',
        'CREATE TABLE "a: b"."x\n  - {name: y}" ("#, ]" int PRIMARY KEY, "Updated At" date)',
        'CREATE TABLE "T" (id int)',
        "CREATE TABLE t (id int)",
    )
    text, tables, _ = suggested(postgres.url())
    assert tables == {"T": {}, "a: b.x\n  - {name: y}": watermark(["#, ]"], "Updated At")}
    assert "'t' is left out" in text


def test_a_folder_gives_its_series_subfolders_and_sheets(tmp_path):
    names = ["orders_2024-01.csv", "orders_2024-02.csv", "orders_old.csv", "a[1].csv", "logs/2024/x.csv", "notes.md"]
    names += ["orders_2024-02 - Copy.csv", "list.txt", "part1.csv", "part1 (2).csv"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("id,state\n1,new\n")
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Costs")):
        for row in (["id", "state"], [1, "new"]):
            sheet.append(row)
    book.save(tmp_path / "plan.xlsx")
    text, tables, rows = suggested(tmp_path)
    assert "'notes.md' is left out" in text
    assert [rows.pop(name) for name in ("orders_2024-02 - Copy", "list", "part", "part1 (2)")] == [1] * 4
    assert tables["orders"] == {"mode": "files", "files": "orders_[0-9]*[0-9].csv"}
    assert rows == {"a[1]": 1, "logs": 1, "orders": 2, "orders_old": 1, "plan.Sheet": 1, "plan.Costs": 1}
