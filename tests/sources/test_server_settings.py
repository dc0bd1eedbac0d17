"""Databases whose settings or columns are not the usual ones."""

import sys
import uuid

import duckdb
import pyarrow as pa
import pytest
import trustme
from capturing import Follower, whole
from connecting import read, write
from cryptography.hazmat.primitives import serialization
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


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A database that offers TLS, and a folder with its authority, another authority and a client's certificate."""
    authority, folder = trustme.CA(), tmp_path_factory.mktemp("tls")
    authority.cert_pem.write_to_path(folder / "own.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other.pem")
    client = authority.issue_cert("client")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    key = serialization.load_pem_private_key(client.private_key_pem.bytes(), None)
    locked = serialization.BestAvailableEncryption(b"open sesame")
    (folder / "locked.key").write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
    )
    with mariadb_server(authority) as server:
        database = server.new()
        database.run(
            "CREATE TABLE t AS SELECT 1 AS id",
            f"GRANT ALL ON *.* TO tls IDENTIFIED BY '{PASSWORD}' REQUIRE SSL",
            f"GRANT ALL ON *.* TO certified IDENTIFIED BY '{PASSWORD}' REQUIRE X509",
        )
        yield database, folder


def test_tls_is_used_where_it_is_offered_and_required_where_it_is_asked_for(mariadb, secure):
    database, folder = secure
    with pytest.raises(AssayError, match="Cannot connect"):
        read(f"{mariadb.url()}?ssl_ca={folder}/own.pem", "t")
    url = database.url("tls")
    assert read(url, "t").num_rows == read(f"{url}?ssl_ca={folder}/own.pem", "t").num_rows == 1
    with pytest.raises(AssayError, match="certificate verify failed"):
        read(f"{url}?ssl_ca={folder}/other.pem", "t")
    with pytest.raises(AssayError, match="Hostname mismatch"):
        read(f"{url.replace('127.0.0.1', 'localhost')}?ssl_ca={folder}/own.pem", "t")


@pytest.mark.parametrize("line", ['ssl-ca = "{}"', "ssl_ca={}", "SSL_CA='{}'"])
def test_the_option_file_may_name_the_authority_in_any_spelling(secure, tmp_path, monkeypatch, line):
    database, folder = secure
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".my.cnf").write_text(f"[client]\n{line.format(folder / 'other.pem')}\n")
    with pytest.raises(AssayError, match="certificate verify failed"):
        read(database.url("tls"), "t")
    assert read(f"{database.url('tls')}?ssl_ca={folder}/own.pem", "t").num_rows == 1


def test_a_client_shows_its_certificate(secure, tmp_path, monkeypatch):
    database, folder = secure
    with pytest.raises(AssayError, match="Access denied"):
        read(database.url("certified"), "t")
    url = f"{database.url('certified')}?ssl_cert={folder}/client.pem"
    assert read(f"{url}&ssl_key={folder}/client.key", "t").num_rows == 1
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".my.cnf").write_text("[client]\nssl-password = open sesame\n")
    assert read(f"{url}&ssl_key={folder}/locked.key", "t").num_rows == 1


def test_a_login_over_a_unix_socket_with_a_password_beyond_latin_1(mariadb, user):
    [(socket,)] = mariadb.run(f"ALTER USER {user} IDENTIFIED BY 'пароль€'", "SELECT @@socket")
    url = f"mysql://{user}:пароль€@/{mariadb.name}?unix_socket={socket}"
    assert read(url, "t")["id"].to_pylist() == [1]


def test_text_stays_whole_where_the_server_gives_each_session_another_character_set(mariadb, user):
    mariadb.run(f"GRANT ALL ON {mariadb.name}.* TO {user}", "SET GLOBAL init_connect = 'SET NAMES latin1'")
    try:
        write(mariadb.url(user), "cities", pa.table({"név": ["Győr"]}), "append")
        assert read(mariadb.url(user), "cities").to_pydict() == {"név": ["Győr"]}
    finally:
        mariadb.run("SET GLOBAL init_connect = ''")
    assert mariadb.run("SELECT név FROM cities") == [("Győr",)]


def test_a_row_of_more_than_two_packets_is_written_whole_or_refused(mariadb):
    text = "é'\\" + "x" * (33 << 20)
    rows = pa.table({"a": ["short", text, "last"]})
    with pytest.raises(AssayError, match="max_allowed_packet"):
        write(mariadb.url(), "t", rows, "append")
    mariadb.run(f"SET GLOBAL max_allowed_packet = {64 << 20}")
    try:
        write(mariadb.url(), "t", rows, "append")
        assert read(mariadb.url(), "t") == rows
    finally:
        mariadb.run("SET GLOBAL max_allowed_packet = DEFAULT")


ODD_VALUES = {
    "postgres": (
        "d date, t timestamp(0), z timestamptz, n numeric(5, 2)",
        "('infinity', '-infinity', 'infinity', 'NaN'), ('2024-01-02', '2024-01-02', '2024-01-02', 1.5)",
    ),
    "mariadb": (
        "y year, d date, t datetime(3), z timestamp(6) NULL",
        "(0, 0, 0, 0), (2000, '2024-02-00', '2024-00-05 01:02:03.456', NULL), (NULL, now(), now(), now())",
    ),
}


@pytest.mark.parametrize("kind", ODD_VALUES)
def test_odd_values_are_copied_to_a_table_of_the_same_types(kind, request):
    database, (columns, rows) = request.getfixturevalue(kind), ODD_VALUES[kind]
    database.run(f"CREATE TABLE a ({columns})", f"CREATE TABLE b ({columns})", f"INSERT INTO a VALUES {rows}")
    write(database.url(), "b", read(database.url(), "a"), "append")
    unequal = "(SELECT * FROM a EXCEPT SELECT * FROM b) UNION ALL (SELECT * FROM b EXCEPT SELECT * FROM a)"
    assert database.run(unequal) == []


def test_infinite_dates_are_written_to_duckdb(tmp_path):
    with duckdb.connect(tmp_path / "t.duckdb") as database:
        database.execute("CREATE TABLE t (d date, z timestamptz)")
    write(tmp_path / "t.duckdb", "t", pa.table({"d": ["infinity", "2024-01-02"], "z": ["-infinity", None]}), "append")
    with duckdb.connect(tmp_path / "t.duckdb") as database:
        found = database.execute("SELECT d::text, z::text FROM t").fetchall()
    assert found == [("infinity", "-infinity"), ("2024-01-02", None)]


def test_a_server_that_forbids_zero_dates_gets_none(mariadb):
    mariadb.run("CREATE TABLE t (d date)", "SET GLOBAL sql_mode = 'TRADITIONAL'")
    try:
        with pytest.raises(AssayError, match="In row 2, 'd'"):
            write(mariadb.url(), "t", pa.table({"d": ["2024-01-02", "0000-00-00"]}), "append")
    finally:
        mariadb.run("SET GLOBAL sql_mode = DEFAULT")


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
