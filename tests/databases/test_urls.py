"""URLs of the general connector: what reaches the driver, what is shown, and who may name one."""

import json
import re
import sys
from urllib.parse import quote_plus

import pytest
import sqlalchemy as sa
from running import add_job, ended, log_of, people, read, remote, working
from servers import PASSWORD

import assay
from assay.errors import AssayError
from assay.sources.databases.general import session
from assay.sources.databases.urls import may_hold_password, parse_url
from assay.workspace.jobs.kinds import JobRequest
from assay.workspace.model import Caller
from assay.workspace.runs import queue

ODBC = "Driver={ODBC Driver 18 for SQL Server};Server=db.example,1433;PWD={Zq9;Server=Zq9}};@};Database=shop"
WITH_SECRETS = {
    f"mssql+pyodbc:///?odbc_connect={quote_plus(ODBC)}": "mssql+pyodbc:///?server=db.example,1433&database=shop",
    f"mssql+pyodbc:///?odbc_connect={ODBC}": "mssql+pyodbc:///?server=db.example,1433&database=shop",
    "oracle://ana:Zq9@/x@db.example/?service_name=shop": "oracle://ana@db.example/?service_name=shop",
    "oracle://db.example/?wallet_password=Zq9": "oracle://db.example/",
    "trino://ana@db.example/hive?access_token=Zq9@x": "trino://ana@db.example/hive",
    'trino://db.example/hive?schema=a&http_headers={"Key": "Bearer Zq9"}': "trino://db.example/hive?schema=a",
    "snowflake://ana@corp.example@acme/shop?private_key_file_pwd=Zq9@x": "snowflake://ana@corp.example@acme/shop",
    "databricks://token:Zq9@db.example?http_path=/sql/1": "databricks://token@db.example?http_path=/sql/1",
    "bigquery://acme/shop?credentials_base64=Zq9%2B": "bigquery://acme/shop",
    "clickhouse://db.example/shop?aws_secret_key=Zq9": "clickhouse://db.example/shop",
    "db2://db.example/shop?UID=ana&apikey=Zq9": "db2://db.example/shop",
}


@pytest.mark.parametrize("text", WITH_SECRETS)
def test_a_secret_in_any_option_is_hidden(text):
    url = parse_url(text)
    assert may_hold_password(text)
    assert not may_hold_password(url.shown)
    assert url.shown == WITH_SECRETS[text]
    given = session._address(url)
    said = f"{text} {given.render_as_string(hide_password=False)} {given.password} {dict(given.query)}"
    assert "Zq9" not in url.scrubbed(said) + repr(url)


def test_a_driver_gets_what_sqlalchemy_would_give_it():
    for text in (
        "mssql+pyodbc://ana:p%40ss@db.example\\two/shop?driver=ODBC+Driver+18&TrustServerCertificate=yes",
        f"mssql+pyodbc://?odbc_connect={quote_plus(ODBC)}",
        "trino://ana@[::1]:8443/hive/web?externalAuthentication=true&tag=a&tag=b",
        "firebird://ana:x@db.example//srv/shop.fdb",
        "bigquery://",
    ):
        assert session._address(parse_url(text)) == sa.make_url(text)


def test_a_wrong_password_is_not_repeated(unlisted):
    with pytest.raises(
        AssayError, match=r"^Cannot connect to otherpostgresql://owner@.*authentication failed"
    ) as error:
        assay.profile(unlisted.url("owner", "Zq9@/wrong"))
    assert "Zq9" not in str(error.value)


@pytest.mark.parametrize(
    ("scheme", "module", "package"),
    [
        ("mssql", "pyodbc", "pyodbc"),
        ("mssql+pymssql", "pymssql", "pymssql"),
        ("oracle", "oracledb", "oracledb"),
        ("db2", "ibm_db_sa", "ibm-db-sa"),
        ("snowflake", "snowflake", "'snowflake-sqlalchemy>=2'"),
        ("bigquery", "sqlalchemy_bigquery", "'sqlalchemy-bigquery[bqstorage]'"),
        ("databricks", "databricks", "databricks-sqlalchemy"),
    ],
)
def test_a_missing_driver_is_named_with_the_line_that_installs_it(scheme, module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(AssayError) as error:
        assay.profile(f"{scheme}://ana:Zq9@127.0.0.1:1/shop")
    assert (
        str(error.value) == f"There is no driver for {scheme}:// URLs. Install it beside Assay: pip install {package}"
    )


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("snowfake://ana:Zq9@127.0.0.1/shop", "Did you mean snowflake://"),
        ("hana://ana:Zq9@127.0.0.1/shop", "any other database once its SQLAlchemy dialect is installed"),
        ("jdbc:oracle://127.0.0.1/shop", "cannot read jdbc:// URLs"),
        ("oracle+nothing://127.0.0.1/shop", "SQLAlchemy knows no driver 'nothing'"),
    ],
)
def test_an_unknown_scheme_is_explained(url, message):
    with pytest.raises(AssayError, match=message) as error:
        assay.profile(url)
    assert "Zq9" not in str(error.value)


def test_through_a_server_no_url_opens_a_file_or_loads_code(service):
    admin = remote(service, "ada", "admin")
    for url in (
        "firebird://127.0.0.1/shop?fb_client_library=/srv/files/own.so",
        "firebird:////srv/private/shop.fdb",
        "trino://127.0.0.1/hive?plugin=own",
        "clickhouse://127.0.0.1/shop?interface=chdb",
        "bigquery://acme?credentials_path=/srv/private/key.json",
        "mssql://127.0.0.1/shop?driver=/srv/files/own.so",
        "mssql://127.0.0.1/shop?Encrypt=no%3BDriver%3Down",
        "mssql://127.0.0.1/shop%3BDriver%3Down",
        "mssql:///?odbc_connect=" + quote_plus("Server=127.0.0.1; DRIVER = {/srv/files/own.so}"),
        "mssql:///?odbc_connect=" + quote_plus("Server=127.0.0.1;FILEDSN=own"),
    ):
        with pytest.raises(AssayError, match="open no file and load no code"):
            admin.add_source("crm", url)
    admin.add_source("crm", "mssql:///?odbc_connect=" + quote_plus("Driver={ODBC Driver 18};Server=127.0.0.1;PWD=a/b"))
    with pytest.raises(AssayError, match="open no file and load no code"):
        admin.set_source("crm", {"location": "firebird:////srv/private/shop.fdb"})
    service.add_source("local", "firebird:////srv/private/shop.fdb")


def test_no_token_is_stored(service, tmp_path):
    for at, url in enumerate(WITH_SECRETS):
        service.add_source(f"s{at}", url)
        for steps in ([read(url), {"use": "profile"}], [read("s0"), {"use": "profile", "name": url.replace(" ", "")}]):
            with pytest.raises(AssayError, match="may not hold a database's password"):
                add_job(service, "Job", *steps)
    assert b"Zq9" not in b"".join(file.read_bytes() for file in (tmp_path / "home").glob("workspace*"))


def test_on_a_server_only_a_registered_source_reaches_a_driver(service, firebird, tmp_path):
    firebird.run("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
    url = firebird.url()
    other = url.replace("127.0.0.1", "localhost")
    (tmp_path / "files").mkdir()
    people(tmp_path / "files/people.csv")
    service.add_source("files", str(tmp_path / "files"))
    service.add_source("crm", url)
    profile, check = {"use": "profile"}, {"use": "check", "rules": "r.yaml"}

    def forced(steps, files):
        """It is queued without the checks of submission, as a schedule's run is."""
        with service.database.transaction() as connection:
            order = JobRequest(json.dumps({"steps": steps}), files=files, job="Job")
            return queue.submit(connection, [order], Caller("olga", "operator"))[0]

    def both_ways(source):
        rules = {"rules": [{"column": "id", "references": {"source": source, "table": "t", "column": "ID"}}]}
        uploads = {"r.yaml": json.dumps(rules)}
        return [forced([read(source), profile], {}), forced([read("files/people.csv"), check], uploads)]

    allowed = both_ways("crm")
    sources = [other, f"{url}?role=x", url.replace("://", "+a-b://"), f"files/{other}", "crm?role=x", "crm/?role=x"]
    refused = [run for source in sources for run in both_ways(source)]
    with working(service.database):
        allowed, refused = ([ended(service, run) for run in runs] for runs in (allowed, refused))
    assert [run.records.succeeded for run in allowed] == [1, 3]
    for run in refused:
        assert run.status == "failed"
        assert re.search("no database URL|no registered source|There is no file|neither a file nor a URL", run.error)
        assert PASSWORD not in run.error + log_of(service, run)
