"""What a database says of its keys and views keeps a check quiet."""

import contextlib
import random
import sqlite3

import duckdb
import pyarrow as pa
import pytest

import assay
from assay.engine import Engine
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_all, load
from assay.sources.model import DeclaredReference

TOWNS = ["Portland", "Chicago", "Seattle", "Denver"]


def statements():
    towns = [*TOWNS * 50, "Portlund"]
    cities = [*range(200), 7]
    streets = random.Random(1).choices(["North", "South"], k=len(cities))
    streets[3] = "North "
    return [
        "CREATE TABLE city (id int PRIMARY KEY, town varchar(20))",
        """CREATE TABLE address (id int PRIMARY KEY, city_id int, side varchar(9),
            FOREIGN KEY (city_id) REFERENCES city (id))""",
        "CREATE TABLE zone (b int NOT NULL, a int NOT NULL, PRIMARY KEY (a, b))",
        "CREATE TABLE site (x int, y int, FOREIGN KEY (y, x) REFERENCES zone (a, b))",
        f"INSERT INTO city VALUES {', '.join(map(str, enumerate(towns)))}",
        f"INSERT INTO address VALUES {', '.join(map(str, zip(range(201), cities, streets, strict=True)))}",
        """CREATE VIEW a_list AS SELECT id, town AS place, CASE WHEN id = 9 THEN 9000000 ELSE id END AS size
            FROM city""",
    ]


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mariadb"])
def database(request, tmp_path):
    if request.param in ("postgres", "mariadb"):
        server = request.getfixturevalue(request.param)
        server.run(*statements())
        return server.url()
    path = tmp_path / f"shop.{request.param}"
    with contextlib.closing({"sqlite": sqlite3, "duckdb": duckdb}[request.param].connect(path)) as connection:
        for statement in statements():
            connection.execute(statement)
        connection.commit()
    return path


def found_in(result):
    return {(table.name, each.column, each.kind) for table in result.tables for each in table.findings}


def test_declared_keys_and_views(database):
    with Engine() as engine:
        context = ReadContext(engine, ReadOptions(tables=("site", "zone")), silent)
        site, zone = (load(found, context).log.declared() for found in find_all([database], context))
    assert site.references == [DeclaredReference(("y", "x"), "zone", ("a", "b"))]
    assert zone.keys == [["a", "b"]]

    result = assay.check(database, cells=True)
    own = {("a_list", "size", "outlier")}
    assert found_in(result) == own | {("city", "town", "misspelling"), ("address", "side", "spacing")}
    assert {(cell["table"], cell["column"], cell["kind"]) for cell in result.cells.to_pylist()} == found_in(result)
    view = next(table for table in result.tables if table.name == "a_list")
    assert "This view's findings leave out those that are listed for city." in view.notes

    alone = assay.check(database, table="a_list")
    assert found_in(alone) == own | {("a_list", "place", "misspelling")}
    assert alone.tables[0].score == view.score


def test_without_the_declaration_the_column_is_a_repeated_key():
    result = assay.check(pa.table({"id": range(201), "city_id": [*range(200), 7]}))
    assert [(each.column, each.kind) for each in result.tables[0].findings] == [("city_id", "repeated_key")]
