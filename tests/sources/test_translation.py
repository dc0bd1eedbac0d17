"""Translated SQL gives, row by row, what DuckDB gives on Assay's copy of the table. The databases are real."""

import os
import random
import re

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from translating import DatabaseFile, fill, paired, unhelpful_postgres
from translation_cases import AGGREGATE_CASES, ORDINARY_ROWS, ROW_CASES, TESTED, random_sql

from assay.engine import quote_name
from assay.engine.binder import parse
from assay.engine.expressions import children
from assay.sources.databases.dialect import SqlDialect
from assay.sources.databases.terms import UntranslatableError
from assay.sources.databases.translation.aggregates import AGGREGATES
from assay.sources.databases.translation.functions import FUNCTIONS
from assay.values.conversion import filled_text

ROWS = 100
RANDOM_CASES = 120


@pytest.fixture(scope="module", params=["postgres", "mariadb", "sqlite", "duckdb", "trino", "firebird"])
def kind(request):
    return request.param


def _empty_database(kind, request, folder):
    if kind in ("sqlite", "duckdb"):
        return DatabaseFile(kind, folder / f"awkward.{kind}")
    server = request.getfixturevalue(f"running_{kind}")
    if kind == "postgres":
        return unhelpful_postgres(server)
    return server() if kind == "firebird" else server.new()


@pytest.fixture
def database(kind, request, tmp_path):
    return _empty_database(kind, request, tmp_path)


@pytest.fixture(scope="module")
def pair(kind, request, tmp_path_factory):
    database = _empty_database(kind, request, tmp_path_factory.mktemp(kind))
    fill(kind, database, ROWS)
    with paired(database) as pair:
        yield pair


def test_each_construct_is_translated_where_it_is_listed_and_gives_duckdbs_values(kind, pair):
    for cases, sure_rows in ((ROW_CASES, ORDINARY_ROWS), (AGGREGATE_CASES, 0)):
        terms = pair.translated(cases)
        assert set(terms) == {case for case, databases in cases.items() if kind in databases}
        assert pair.differences(terms, sure_rows) == []


@pytest.mark.parametrize("seed", range(7, 7 + int(os.environ.get("ASSAY_SEEDS", "1"))))
def test_random_expressions_give_duckdbs_values(pair, seed):
    chance = random.Random(seed)
    terms = pair.translated(random_sql(chance, chance.choice("BBBNST")) for _ in range(RANDOM_CASES))
    assert terms
    assert pair.differences(terms) == []


def test_every_function_has_a_case():
    cases = " ".join([*ROW_CASES, *AGGREGATE_CASES])
    called = {node["function_name"].lower() for case in [*ROW_CASES, *AGGREGATE_CASES] for node in _calls(case)}
    assert {name for name in [*FUNCTIONS, *AGGREGATES] if name not in called and f"{name}(" not in cases} == set()


def _calls(case):
    nodes = list(children(parse(f"SELECT {case}")))
    for node in nodes:
        nodes += children(node)
    return [node for node in nodes if "function_name" in node]


def test_every_spelling_of_a_dialect_has_a_case(kind, pair, monkeypatch):
    # The first has no SQL of its own, and diffing/test_checksums.py runs the others.
    used = {"a comparison across time zones", "a checksum", "a fraction without its last zeros"}
    spell = SqlDialect.spell
    monkeypatch.setattr(SqlDialect, "spell", lambda self, name, *rest: used.add(name) or spell(self, name, *rest))
    for case in [*ROW_CASES, *AGGREGATE_CASES]:
        before = set(used)
        if not pair.translated([case]):
            used &= before
    if kind in TESTED:  # as in the tests below
        pair.translator.trimmed(pair.translator.filled(pair.terms["s"]))
        pair.translator.key(pair.terms["y"])
        pair.translator.integer(pair.terms["s"])  # test_in_database.py runs it
    assert set(pair.translator.dialect.spellings) - used == set()


def test_texts_are_read_as_rules_read_them(kind, pair):
    translator, texts = pair.translator, pair.copy["s"].combine_chunks()
    if kind not in TESTED:
        with pytest.raises(UntranslatableError, match="a blank text"):
            translator.filled(pair.terms["s"])
        return
    names = [name for name in "scuinbd" + ("mw" if kind != "duckdb" else "") if name in pair.terms]
    filled = pair.fetch([translator.filled(pair.terms[name]) for name in names])
    assert filled == [filled_text(pair.copy[name].combine_chunks()).to_pylist() for name in names]
    trimmed, lowered = pair.fetch([translator.trimmed(pair.terms["s"]), translator.lowered(pair.terms["u"])])
    assert trimmed == pc.utf8_trim_whitespace(texts).to_pylist()
    assert lowered == pc.ascii_lower(pair.copy["u"].cast(pa.string())).to_pylist()


def test_keys_group_and_sort_by_their_bytes(kind, pair):
    dialect = pair.translator.dialect
    for name in (name for name in "stcuyi" if name in pair.terms and (kind in TESTED or name == "i")):
        key, row = pair.translator.key(pair.terms[name]), dialect.quote("id")
        query = dialect.select([f"min({row})"], pair.table.sql, f"{key} IS NOT NULL")
        firsts = {value: row for row, value in reversed(list(enumerate(pair.copy[name].to_pylist())))}
        expected = [(firsts[value],) for value in sorted(firsts.keys() - {None})]
        assert pair.reader.rows(f"{query} GROUP BY {key} ORDER BY {key}") == expected


def test_where_picks_the_rows_that_are_true(pair):
    cases = ["s = 'abc'", "u IN ('abc', 'Z') AND i > 2", "s = 'é'", "2 < i", "n BETWEEN 1 AND 7 OR s = 'a''c'"]
    cases += ["NOT u = 'abc'", "c = 'ab'", "d >= now() - INTERVAL 60 DAY", "z < '2024-03-31 02:30'", "i // n = 2"]
    cases += ["(CASE WHEN n > 0 THEN m END) >= 1.25", "coalesce(i, 7) = 7"]
    for case, term in pair.translated(cases).items():
        [picked] = pair.fetch([pair.terms["id"]], pair.translator.where(term))
        [doubts] = pair.fetch([pair.doubt(term)])
        sure = {row: holds for row, holds in enumerate(pair.expected(case)) if not doubts[row]}
        assert [row for row in picked if row in sure] == [row for row, holds in sure.items() if holds is True], case


def test_a_divisor_that_a_condition_has_tested_is_in_no_doubt(kind, pair):
    cases = ["n = 0 OR 7 / n > 1", "n <> 0 AND 7 % n = 1", "CASE WHEN n = 0 THEN 0 ELSE 7 // n END", "7 / nullif(n, 0)"]
    cases += ["sum(7 // n) FILTER (WHERE n <> 0)", "nullif(n, 0) // n", "7 // n"]
    terms = pair.translated(cases)
    doubted = [case for case, term in terms.items() if term.doubts and _is_doubted(pair, term)]
    assert doubted == (["7 // n"] if kind in TESTED else [])


def _is_doubted(pair, term):
    return pair.fetch([pair.translator.doubted([term])]) == [[True]]


ODD_TYPES = {
    "postgres": {
        "citext": ["'Abc'", "'abc'"],
        "mood": ["'sad'", "'Glad'"],
        "positive": ["1", "2"],
        "uuid": ["'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "gen_random_uuid()"],
        "numeric": ["1.50", "'NaN'"],
        "numeric(40, 2)": ["1.5", "2"],
        "money": ["1.5", "-2"],
        "inet": ["'10.0.0.1'", "'10.0.0.0/8'"],
        "jsonb": ["'null'", """'{"a": 1}'"""],
        "int[]": ["'{1, NULL}'", "'{}'"],
        "interval": ["'1 day'", "'24 hours'"],
        "time": ["'10:00'", "'24:00'"],
        "name": ["'b'", "'B'"],
        "bit(2)": ["'01'", "'10'"],
    },
    "mariadb": {
        "tinyint(1)": ["2", "0"],
        "bigint unsigned": ["18446744073709551615", "0"],
        "int unsigned": ["4294967295", "0"],
        "int(5) zerofill": ["12", "0"],
        "decimal(5, 2) zerofill": ["1.5", "0"],
        "bit(8)": ["5", "255"],
        "year": ["2024", "0"],
        "float(5, 2)": ["1.15", "0"],
        "enum('sad', 'Glad')": ["'sad'", "'Glad'"],
        "set('a', 'b')": ["'a,b'", "''"],
        "json": ["'null'", "'[1]'"],
        "time": ["'-10:00'", "'838:00:00'"],
        "uuid": ["uuid()", "uuid()"],
        "char(3) CHARSET utf16": ["'é '", "'É'"],
        "point": ["point(1, 2)", "point(0, 0)"],
    },
    "duckdb": {
        "uuid": ["uuid()", "uuid()"],
        "hugeint": ["1", "-2"],
        "ubigint": ["18446744073709551615", "0"],
        "utinyint": ["255", "0"],
        "json": ["'null'", "'[1]'"],
        "time": ["'10:00'", "'23:00'"],
        "timestamp_ns": ["'2024-01-31 10:00:00.5'", "'1969-01-01'"],
        "timestamp_s": ["'2024-01-31 10:00:01'", "'1969-01-01'"],
        "int[]": ["[1]", "[]"],
    },
    "trino": {
        "uuid": ["uuid()", "uuid()"],
        "tinyint": ["127", "-128"],
        "time": ["TIME '10:00'", "TIME '23:00'"],
        "timestamp(3) with time zone": ["TIMESTAMP '2024-01-31 00:30:00.5 Europe/Berlin'", "now()"],
        "timestamp(9)": ["TIMESTAMP '2024-01-31 10:00:00.5'", "TIMESTAMP '1969-01-01'"],
        "decimal(38, 0)": ["1", "-2"],
    },
}
_REFUSED_TYPES = {"postgres": {"numeric(40, 2)"}, "mariadb": {"float(5, 2)"}, "duckdb": {"int[]"}, "trino": {"time"}}


@pytest.mark.parametrize("kind", ODD_TYPES, scope="function")
def test_a_column_of_any_type_has_the_values_of_its_copy_or_is_refused(kind, database):
    types = {f"o{number}": declared for number, declared in enumerate(ODD_TYPES[kind])}
    if kind == "postgres":
        own = ["EXTENSION citext", "TYPE mood AS ENUM ('sad', 'Glad')", "DOMAIN positive AS int CHECK (VALUE > 0)"]
        database.run(*(f"CREATE {each}" for each in own))
    rows = [*zip(*ODD_TYPES[kind].values(), strict=True), ["NULL"] * len(types)]
    database.run(
        f"CREATE TABLE odd (id int, {', '.join(f'{name} {declared}' for name, declared in types.items())})",
        *(f"INSERT INTO odd VALUES ({number}, {', '.join(row)})" for number, row in enumerate(rows)),
    )
    with paired(database, "odd") as pair:
        assert {declared for name, declared in types.items() if name not in pair.terms} == _REFUSED_TYPES[kind]
        forms = {
            "text": ["{}", "{} < 'a'", "{} = 'abc'", "length({})"],
            "integer": ["{}", "{} = 24", "{} > -1", "{} - 7", "-{}", "{}::VARCHAR"],
            "decimal": ["{}", "{} - 7"],
            "timestamp": ["{}", "{}::DATE", "epoch({})"],
        }
        cases = [
            form.format(name) for name, term in pair.terms.items() for form in ["{} IS NULL", *forms.get(term.kind, [])]
        ]
        assert pair.differences({case: pair.translator.translate(case, pair.terms) for case in cases}, len(rows)) == []


MISFITS = {
    "postgres": {
        "date": ["'infinity'", "'-infinity'", "'0044-03-15 BC'", "'5874897-12-31'"],
        "timestamptz": ["'infinity'", "'10000-01-01 00:00Z'"],
        "numeric(9, 2)": ["'NaN'"],
    },
    "mariadb": {
        "date NOT NULL": ["'0000-00-00'", "'2024-02-31'", "'2024-00-10'", "'0000-01-01'"],
        "datetime": ["'0000-00-00'"],
        "timestamp NULL": ["'0000-00-00'"],
    },
    "sqlite": {"integer": ["'x'", "1.5", "X'00'"], "text": ["'a' || char(0)", "CAST(X'E9B0' AS text)", "X'00'"]},
    "duckdb": {"date": ["'infinity'", "'5000000-01-01'"], "timestamp_ns": ["'2024-01-31 10:00:00.000000001'"]},
    "trino": {"date": ["DATE '+20000-01-01'"], "timestamp(9)": ["TIMESTAMP '2024-01-31 10:00:00.000000001'"]},
}
_SOUND = {"date|time": ("DATE '2024-01-31'", ["v", "v + INTERVAL 1 YEAR", "epoch(v)", "isodow(v)", "v::DATE - 1"])}
_SOUND |= {"num|int": ("7", ["v * 2", "round(v)::BIGINT", "v / 3", "v % 2"]), "text": ("'é'", ["length(v)"])}


@pytest.mark.parametrize("kind", MISFITS, scope="function")
def test_a_value_that_a_copy_cannot_hold_is_in_doubt_and_raises_no_error(kind, database):
    setup = ["SET sql_mode = 'ALLOW_INVALID_DATES'"] if kind == "mariadb" else []
    for number, (declared, misfits) in enumerate(MISFITS[kind].items()):
        sound, cases = next(entry for types, entry in _SOUND.items() if re.match(types, declared))
        inserts = (f"INSERT INTO t{number} VALUES ({row}, {value})" for row, value in enumerate([sound, *misfits]))
        database.run(*setup, f"CREATE TABLE t{number} (id int, v {declared})", *inserts)
        with paired(database, f"t{number}", with_copy=False) as pair:
            terms = [pair.translator.translate(case, pair.terms) for case in cases]
            assert all(values[0] is not None for values in pair.fetch(terms))
            for doubts in pair.fetch(list(map(pair.doubt, terms))):
                assert list(map(bool, doubts)) == [False] + [True] * len(misfits)
            assert _is_doubted(pair, pair.translator.translate("count(v)", pair.terms))


@pytest.mark.parametrize("kind", ["postgres", "mariadb"], scope="function")
def test_indexes_serve_conditions_on_plain_columns(kind, database):
    numbers = "generate_series(1, 3000) AS numbers(seq)" if kind == "postgres" else "seq_1_to_3000"
    day = "DATE '2000-01-01' + seq" if kind == "postgres" else "DATE '2000-01-01' + INTERVAL seq DAY"
    database.run(
        "CREATE TABLE t (id int, s varchar(9), d date, m decimal(9, 2))",
        f"INSERT INTO t SELECT seq, concat('k', seq), {day}, seq FROM {numbers}",
        *(f"CREATE INDEX by_{name} ON t ({name})" for name in ("id", "s", "d", "m")),
        "ANALYZE t" if kind == "postgres" else "ANALYZE TABLE t",
    )
    cases = {"id": "id BETWEEN 5 AND 7", "s": "s IN ('k1', 'k2')", "d": "d > now() - INTERVAL 1 DAY", "m": "m = 7"}
    with paired(database, "t", with_copy=False) as pair:
        terms = pair.terms | {"s": pair.translator.filled(pair.terms["s"])}
        for name, case in cases.items():
            plan = database.run(
                f"EXPLAIN SELECT * FROM t WHERE {pair.translator.where(pair.translator.translate(case, terms))}"
            )
            assert re.search(f"Scan (using|on) by_{name}|'(range|ref)', 'by_{name}'", str(plan)), plan


def test_mariadb_tells_apart_long_keys_and_doubts_a_search_that_it_gives_up(mariadb):
    mariadb.run(
        "CREATE TABLE t (id int, s longtext)",
        *(f"INSERT INTO t VALUES ({row}, concat(repeat('a', 1100), '{end}'))" for row, end in enumerate("cbd")),
    )
    with paired(mariadb, "t") as pair:
        key = pair.translator.key(pair.terms["s"])
        assert sorted(pair.reader.rows(f"SELECT min(id) FROM t GROUP BY {key}")) == [(0,), (1,), (2,)]
        terms = pair.translated(["count(DISTINCT s)", "right(min(s), 1)"])
        assert pair.differences(terms, sure_rows=1) == []
        search = pair.translator.translate("regexp_full_match(s, 'a*a*a*a*[xy]|a*c')", pair.terms)
        assert pair.fetch([pair.doubt(search)], "id = 0") == [[True]]


@pytest.mark.parametrize("encoding", ["WIN1252", "SQL_ASCII"])
def test_postgres_in_another_encoding_answers_only_for_ascii(running_postgres, encoding):
    database = unhelpful_postgres(running_postgres, f"ENCODING {encoding} LOCALE 'C'")
    euro = "chr(128)" if encoding == "WIN1252" else "chr(226) || chr(130) || chr(172)"
    database.run(f"CREATE TABLE t AS SELECT * FROM (VALUES (0, 'a '), (1, ' '), (2, {euro})) AS listed(id, s)")
    with paired(database, "t") as pair:
        terms = pair.translated(["length(s)", "s < 'b'", "s ~ '\\w'", "trim(s)", "s = 'я'", "s ~ '[^я]'"])
        assert list(terms) == ["length(s)", "s < 'b'", "s ~ '\\w'", "trim(s)", "s ~ '[^я]'"]
        assert pair.differences(terms, sure_rows=2) == []
        assert _is_doubted(pair, terms["length(s)"])
        texts = pair.fetch(
            [pair.translator.filled(pair.terms["s"]), pair.translator.trimmed(pair.terms["s"])], "id < 2"
        )
        assert texts == [["a ", None], ["a", ""]]


def test_postgres_is_not_asked_if_its_search_path_overrides_a_function(postgres):
    postgres.run(
        "CREATE TABLE t (id int)",
        "CREATE FUNCTION length(text) RETURNS int RETURN 0",
        f"ALTER DATABASE {postgres.name} SET search_path = public, pg_catalog",
    )
    with pytest.raises(UntranslatableError, match="the search path"), paired(postgres, "t", with_copy=False):
        pass


def test_names_and_values_stay_names_and_values(kind, database):
    name = "a\"b`c'%s:x?\\"
    quoted = f"`{name.replace('`', '``')}`" if kind == "mariadb" else quote_name(name)
    database.run(f"CREATE TABLE odd ({quoted} integer)", "INSERT INTO odd VALUES (7)")
    texts = (
        ["'; DROP TABLE odd; --", "\\' OR 1 = 1 -- ", "%(a)s %s %% ? :a $1 {0} /*", "\n😀"] if kind in TESTED else []
    )
    with paired(database, "ODD" if kind == "firebird" else "odd", with_copy=False) as pair:
        terms = [pair.translator.translate(f"max({quote_name(name)})", pair.terms)]
        terms += map(pair.translator.literal, texts)
        assert pair.fetch(terms) == [[7], *([text] for text in texts)]


def test_a_refusal_names_the_construct(pair):
    refusals = {
        "md5(s) = ''": "the function md5",
        "i > sum(i) OVER ()": "a window function",
        "s::DATE IS NULL": "a cast to DATE of text",
        "i > 1 // 0": "a constant that is out of range",
        "nullif(" * 30 + "i" + ", 1)" * 30: "SQL that is so long or so deeply nested",
    }
    for case, construct in refusals.items():
        with pytest.raises(UntranslatableError) as refusal:
            pair.translator.translate(case, pair.terms)
        assert refusal.value.construct == construct
