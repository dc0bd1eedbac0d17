"""What a database declares is tested, and shown beside what is found."""

import contextlib
import sqlite3

import pytest

import assay

SCHEMA = """
CREATE TABLE country (code text PRIMARY KEY, iso int NOT NULL);
INSERT INTO country SELECT code, 500 + at FROM unnest(ARRAY['NA', 'NO', 'N/A', '']) WITH ORDINALITY AS c(code, at);
CREATE TABLE store (store_id int PRIMARY KEY, a text REFERENCES country);
INSERT INTO store SELECT n, 'NA' FROM generate_series(1, 60) n;
CREATE TABLE shelf (store_id int, line int, PRIMARY KEY (store_id, line));
INSERT INTO shelf SELECT s, l FROM generate_series(1, 60) s, generate_series(1, 3) l;
CREATE TABLE item (id bigint PRIMARY KEY, x bigint, y int, region_code text);
INSERT INTO item SELECT 1000 - n, n, CASE WHEN n IN (5, 6) THEN 9 WHEN n > 7 THEN 1 END, 'R' || n % 30
    FROM generate_series(1, 60) n;
ALTER TABLE item ADD FOREIGN KEY (x, y) REFERENCES shelf NOT VALID;
CREATE TABLE unused (id int PRIMARY KEY, item bigint REFERENCES item);
CREATE VIEW regions AS SELECT DISTINCT region_code FROM item;
CREATE MATERIALIZED VIEW region AS SELECT * FROM regions"""


@pytest.fixture
def shop(postgres):
    postgres.run(SCHEMA)
    return postgres.url()


def test_declared_beside_found(shop):
    result = assay.keys(shop)
    links = {
        (link.table, *link.columns, link.references): (link.declared, link.checked, link.orphans.count)
        for link in result.foreign_keys
    }
    assert links == {
        ("item", "x", "y", "shelf"): (True, 55, 2),
        ("shelf", "store_id", "store"): (False, 180, 0),
        ("store", "a", "country"): (True, 60, 0),
        ("unused", "item", "item"): (True, 0, 0),
    }
    assert result.foreign_keys[0].orphans.keys == [{"id": "995"}, {"id": "994"}]
    tables = {table.name: table for table in result.tables}
    assert all(key.holds for table in result.tables for key in table.declared_keys)
    assert [tables[name].all_keys for name in ("country", "unused")] == [[["code"], ["iso"]], [["id"]]]
    for text in (str(result), result.to_html()):
        assert all(phrase in text for phrase in ("declared, broken", "not declared", "id = 995, 994"))


def test_a_declaration_is_not_broken_by_what_is_left_unread(shop):
    alone = assay.keys(shop, table="store")
    assert alone.foreign_keys == []
    assert "links to country were not tested" in alone.tables[0].notes[0]
    assert "broken" not in str(assay.keys(shop, table=["item", "shelf"], sample="sequential,20"))

    steps = [
        {"use": "read", "source": shop, "table": "country", "name": "countries"},
        {"use": "where", "condition": "iso > 501", "name": "some"},
        {"use": "read", "source": shop, "table": "store"},
        {"use": "keys", "with": "some"},
    ]
    assert "broken" not in str(assay.run({"name": "keys", "steps": steps}).results[-1].report)


def test_sqlite_lets_a_primary_key_be_null(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "t.db")) as database:
        database.executescript("CREATE TABLE t (code text PRIMARY KEY); INSERT INTO t VALUES ('a'), (NULL), ('b')")
    result = assay.keys(tmp_path / "t.db")
    assert result.tables[0].declared_keys[0].missing.rows == [2]
    assert "code is declared, but broken: missing in 1 row" in str(result)


def test_a_row_that_mariadb_accepts_is_no_orphan(mariadb):
    mariadb.run(
        "CREATE TABLE town (name varchar(9) PRIMARY KEY) CHARSET utf8mb4",
        "CREATE TABLE shop (town varchar(9), FOREIGN KEY (town) REFERENCES town (name)) CHARSET utf8mb4",
        "INSERT INTO town VALUES ('Malmö')",
        "INSERT INTO shop VALUES ('Malmö'), ('MALMO ')",
        "SET foreign_key_checks = 0",
        "INSERT INTO shop VALUES ('Lund')",
    )
    (link,) = assay.keys(mariadb.url()).foreign_keys
    assert link.orphans.examples == [["Lund"]]
