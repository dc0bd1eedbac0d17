import contextlib
import http.server
import re
import shlex
import socket
import threading

import pytest
from click.testing import CliRunner
from commands import assay
from serving import PASSWORD

from assay.cli.app import app
from assay.errors import AssayError
from assay.workspace import connect
from assay.workspace.client import Client
from assay.workspace.model import ConflictError, NotAllowedError, NotFoundError, SignInError, UnavailableError
from assay.workspace.protocol import MOST_REQUEST_BYTES, is_loopback

JOB = """
name: Daily 50% check?
steps:
  - {use: read, source: files/people.csv}
  - {use: check, rules: people.yaml}
"""
SCRIPT = """
user add åsa --role viewer --password-stdin --json
user set åsa --role operator --json
user list --json
token add robot --user åsa
token list --json
token revoke 1
token revoke 1
source add 'crm db' postgresql://reader:s3cret@127.0.0.1:{port}/crm --json
source add 'CRM db' {files}
source set 'crm db' description=a&b --json
source list
source test files --json
source test no/such
project add 'P #1' --json
project register 'P #1' files --json
project rules 'P #1' people.yaml
project show 'P #1' --json
project list --json
project run 'P #1' profile --json
project history 'P #1' people.csv --json
project rules 'P #1' people.yaml --remove
job add job.yaml --json
job show 'Daily 50% check?'
job list --json
dataflow list
job execute --j 'Daily 50% check?' --w true --r true
runs list --json
runs show 2 --json
runs show 2 -o report.html
runs log 2 --json
runs cancel 2
runs show 99
schedule set 'Daily 50% check?' '0 0 29 2 *' --timezone Europe/Oslo --user åsa --json
schedule list --json
schedule remove 'Daily 50% check?'
job remove 'Daily 50% check?'
job remove ..
project remove 'P #1'
source remove 'crm db'
user remove åsa
audit --source 'crm db' --json
"""
# Times, secrets and workers' names.
VARYING = r'\d{4}-\d\d-\d\dT[\d:.]+Z|[\d/-]{10} \d\d:\d\d:\d\d|assay_\S+|worker [^"]+|[\d.]+ s\b|"progress":\d+'


def transcript(env, server, monkeypatch):
    runner, lines = CliRunner(env=env), []
    monkeypatch.setattr(connect, "_own_name", lambda: "admin")
    for line in SCRIPT.format(files=server.files, port=server.port).strip().splitlines():
        done = runner.invoke(app, shlex.split(line), input=PASSWORD)
        assert isinstance(done.exception, AssayError | SystemExit | None), line
        lines.append((line, re.sub(VARYING, "*", done.stdout), repr(done.exception)))
    return lines


def test_every_command_gives_the_same_through_a_server(server, tmp_path, monkeypatch):
    (server.files / "people.csv").write_text("id,city\n1,Oslo\n2,\n")
    (tmp_path / "people.yaml").write_text("rules: [{name: has city, required: city}]")
    (tmp_path / "job.yaml").write_text(JOB)
    monkeypatch.chdir(tmp_path)
    local = {"ASSAY_HOME": str(tmp_path / "home"), "ASSAY_URL": None, "ASSAY_DATABASE_URL": None}
    for role in ("admin", "operator", "viewer"):
        CliRunner(env=local).invoke(app, ["user", "add", role, "--role", role, "--password-stdin"], input=PASSWORD)
    CliRunner(env=local).invoke(app, ["source", "add", "files", str(server.files)])

    here, there = transcript(local, server, monkeypatch), transcript(server.env(), server, monkeypatch)
    for expected, got in zip(here, there, strict=True):
        assert got == expected
    refused = [(line, error) for line, _, error in there if error not in ("None", "SystemExit(1)")]
    assert len(refused) == 6, "\n".join(map(str, refused))
    assert '"has city"' in next(printed for line, printed, _ in there if line == "runs show 2 --json")


def test_errors_keep_their_kind(server):
    with pytest.raises(NotFoundError, match="'a/b'"):
        server.client().get_job("a/b")
    with pytest.raises(ConflictError):
        server.client().add_user("admin", "admin", PASSWORD)
    with pytest.raises(NotAllowedError, match="role admin"):
        server.client("viewer").list_users()
    with pytest.raises(SignInError):
        server.client(password="wrong").list_runs()
    with pytest.raises(AssayError, match="16 MB"):
        server.client().add_job(" " * MOST_REQUEST_BYTES)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"SSL_CERT_FILE": ""}, "is not trusted"),
        ({"SSL_CERT_FILE": "missing.pem"}, "missing.pem"),
        ({"ASSAY_PASSWORD": ""}, "ASSAY_TOKEN"),
        ({"ASSAY_TOKEN": "wrong"}, "token is wrong"),
        ({"ASSAY_TOKEN": "a\nb"}, "not a token"),
        ({"ASSAY_URL": "http://127.0.0.1:{port}"}, "http:// or https://"),
        ({"ASSAY_URL": "127.0.0.1:{port}"}, "https://HOST:PORT"),
        ({"ASSAY_URL": "https://me:s3cret@127.0.0.1:{port}"}, "separately"),
    ],
)
def test_bad_settings_are_explained(server, changes, words):
    env = server.env() | {name: value.format(port=server.port) for name, value in changes.items()}
    message = assay("runs", "list", env=env, status=2).stderr
    assert words in message
    assert "s3cret" not in message


def test_only_loopback_goes_without_tls():
    assert all(map(is_loopback, ["127.0.0.1", "127.1.2.3", "::1", "LocalHost"]))
    assert not any(map(is_loopback, ["", "0.0.0.0", "::", "127.0.0.1.invalid", "localhost.invalid"]))
    with pytest.raises(AssayError, match="in the clear"):
        Client("http://assay.invalid")  # making one connects to nothing


def test_a_server_that_is_down_is_named():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(UnavailableError, match=r"Cannot reach .* refused"):
            Client(f"http://127.0.0.1:{silent.getsockname()[1]}").list_runs()


@contextlib.contextmanager
def other_server(status):
    """Something that is not Assay. Gives its URL, and the paths that it was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"<html>")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{other.server_port}", asked
        finally:
            other.shutdown()


@pytest.mark.parametrize(("status", "words"), [(307, "redirects"), (200, "answered 200"), (502, "Bad Gateway")])
def test_another_kind_of_server_is_asked_once_and_never_through_a_proxy(monkeypatch, status, words):
    with other_server(status) as (url, asked), other_server(200) as (proxy, proxied):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(AssayError, match=words):
            Client(f"{url}/assay/", "me", "s3cret").list_runs()
    assert (asked, proxied) == (["/assay/api/runs"], [])


@pytest.mark.parametrize("command", ["runs list", "job execute --j none", "dataflow list"])
def test_the_client_loads_no_heavy_library(server, command):
    env = server.env() | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = assay(*command.split(), env=env, status=2 if "none" in command else 0).stderr
    assert re.findall(r"\| +(httpx|sqlalchemy|fastapi|pyarrow|duckdb|numpy)$", imports, re.M) == ["httpx"]
