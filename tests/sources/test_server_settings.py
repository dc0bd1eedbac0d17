"""Databases whose settings or columns are not the usual ones."""

import sys
import uuid

import pyarrow as pa
import pytest
import trustme
from capturing import Follower, whole
from connecting import read, write
from servers import PASSWORD, Database, mariadb_server

import assay
from assay.errors import AssayError
from assay.ingest.group import TableError


@pytest.fixture
def user(mariadb):
    name = f"u{uuid.uuid4().hex[:12]}"
    mariadb.run("CREATE TABLE t (id int PRIMARY KEY, a int)", "INSERT INTO t VALUES (1, 1)")
    mariadb.run(f"GRANT SELECT ON {mariadb.name}.* TO {name} IDENTIFIED BY '{PASSWORD}'")
    return name


@pytest.mark.parametrize(("kind", "column"), [("postgres", "bytea"), ("mariadb", "blob")])
def test_bytes_are_not_taken_for_the_number_that_their_hex_spells(kind, column, request):
    database = request.getfixturevalue(kind)
    database.run(f"CREATE TABLE t (b {column})", "INSERT INTO t VALUES ('1'), ('2'), ('3')")
    assert assay.profile(database.url()).tables[0].columns[0].type == "text"


def test_a_login_by_ed25519_works_or_names_the_package_that_it_lacks(mariadb, user, monkeypatch):
    mariadb.run(
        "INSTALL PLUGIN IF NOT EXISTS ed25519 SONAME 'auth_ed25519'",
        f"ALTER USER {user} IDENTIFIED VIA ed25519 USING PASSWORD('{PASSWORD}')",
    )
    assert read(mariadb.url(user), "t")["id"].to_pylist() == [1]
    monkeypatch.setattr("asyncmy.auth._nacl_bindings", None)
    monkeypatch.setitem(sys.modules, "nacl", None)
    with pytest.raises(AssayError, match="pynacl"):
        read(mariadb.url(user), "t")


def test_tls_is_used_where_it_is_offered_and_required_where_it_is_asked_for(mariadb, tmp_path, monkeypatch):
    authority, own, other = trustme.CA(), tmp_path / "own.pem", tmp_path / "other.pem"
    authority.cert_pem.write_to_path(own)
    trustme.CA().cert_pem.write_to_path(other)
    with pytest.raises(AssayError, match="Cannot connect"):
        read(f"{mariadb.url()}?ssl_ca={own}", "t")
    with mariadb_server(authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes()) as server:
        secure = server.new()
        secure.run(
            "CREATE TABLE t AS SELECT 1 AS id", f"GRANT ALL ON *.* TO tls IDENTIFIED BY '{PASSWORD}' REQUIRE SSL"
        )
        url = secure.url("tls")
        assert read(url, "t").num_rows == read(f"{url}?ssl_ca={own}", "t").num_rows == 1
        with pytest.raises(AssayError, match="certificate verify failed"):
            read(f"{url}?ssl_ca={other}", "t")
        monkeypatch.setenv("HOME", str(tmp_path))
        (tmp_path / ".my.cnf").write_text(f'[client]\nssl-ca = "{other}"\n')
        with pytest.raises(AssayError, match="certificate verify failed"):
            read(url, "t")


def test_an_upsert_works_where_every_table_needs_a_primary_key(mariadb):
    mariadb.run("CREATE TABLE t (id int PRIMARY KEY, a int)", "INSERT INTO t VALUES (1, 1)")
    rows = pa.table({"id": [1, 2], "a": [5, 6]})
    mariadb.run("SET GLOBAL innodb_force_primary_key = 1")
    try:
        write(mariadb.url(), "t", rows, "upsert", ["id"])
        with pytest.raises(AssayError, match="no table without a primary key"):
            write(mariadb.url(), "new", rows, "append")
    finally:
        mariadb.run("SET GLOBAL innodb_force_primary_key = 0")
    assert mariadb.run("SELECT * FROM t ORDER BY id") == [(1, 5), (2, 6)]


def test_mariadbs_time_limit_does_not_end_an_ingestion(mariadb, user):
    mariadb.run("CREATE VIEW slow AS SELECT sleep(0.3) AS z", f"ALTER USER {user} WITH MAX_STATEMENT_TIME 0.2")
    assert whole(mariadb.url(user), "slow")[1] == {"z": [0]}


def test_postgres_time_limits_do_not_end_an_ingestion(postgres):
    limits = postgres.run("SELECT name FROM pg_settings WHERE name IN ('statement_timeout', 'transaction_timeout')")
    postgres.run(
        "CREATE VIEW slow AS SELECT 0 AS z FROM pg_sleep(1.1)",
        *(f"ALTER DATABASE {postgres.name} SET {name} = '1s'" for (name,) in limits),
    )
    assert whole(postgres.url(), "slow")[1] == {"z": [0]}


def test_a_sql_ascii_database_is_read_and_written_in_the_encoding_that_its_url_names(postgres):
    database = Database("postgresql", postgres.port, f"{postgres.name}_ascii")
    postgres.run(f"CREATE DATABASE {database.name} ENCODING SQL_ASCII TEMPLATE template0")
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY, name text, code char(3), tags text[])",
        r"INSERT INTO t VALUES (1, E'caf\xe9', E'\xa3', ARRAY[E'\xfc']), (2, NULL, NULL, NULL)",
    )
    for reader in (read, whole):
        with pytest.raises(AssayError, match=r"not UTF-8.*\?client_encoding="):
            reader(database.url(), "t")
    url = f"{database.url()}?client_encoding=LATIN1"
    expected = {"id": [1, 2], "name": ["café", None], "code": ["£", None], "tags": ['["ü"]', None]}
    assert read(url, "t").to_pydict() == expected
    assert whole(url)[1] == expected | {"code": ["£  ", None]}
    write(url, "t", pa.table({"id": [2], "name": ["é"]}), "upsert", ["id"])
    assert database.run("SELECT convert_to(name, 'SQL_ASCII') FROM t WHERE id = 2") == [("é".encode("latin-1"),)]
    with pytest.raises(TableError, match="SQL_ASCII"):
        Follower(url, {"name": "t", "mode": "log", "key": ["id"]}).cdc()
