"""Translated SQL gives, row by row, what DuckDB gives on Assay's copy of the table. The databases are real."""

import random

import pytest
from translating import DatabaseFile, fill, paired, unhelpful_postgres
from translation_cases import AGGREGATE_CASES, ORDINARY_ROWS, ROW_CASES, random_sql

ROWS = 100
RANDOM_CASES = 120


@pytest.fixture(scope="module", params=["postgres", "mariadb", "sqlite", "duckdb"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def pair(kind, request, tmp_path_factory):
    if kind == "postgres":
        database = unhelpful_postgres(request.getfixturevalue("running_postgres"), "translated")
    elif kind in ("sqlite", "duckdb"):
        database = DatabaseFile(kind, tmp_path_factory.mktemp(kind) / f"awkward.{kind}")
    else:
        server = request.getfixturevalue(f"running_{kind}")
        database = server() if kind == "firebird" else server.new()
    fill(kind, database, ROWS)
    with paired(database) as pair:
        yield pair


def test_each_construct_is_translated_where_it_is_listed_and_gives_duckdbs_values(kind, pair):
    for cases, sure_rows in ((ROW_CASES, ORDINARY_ROWS), (AGGREGATE_CASES, 0)):
        terms = pair.translated(cases)
        assert set(terms) == {case for case, databases in cases.items() if kind in databases}
        assert pair.differences(terms, sure_rows) == []


def test_random_expressions_give_duckdbs_values(pair):
    chance = random.Random(7)
    terms = pair.translated(random_sql(chance, chance.choice("BBBNST")) for _ in range(RANDOM_CASES))
    assert terms
    assert pair.differences(terms) == []
