import contextlib
import socket
import sqlite3

import pytest
import trustme
from commands import assay
from cryptography.hazmat.primitives import serialization
from servers import postgres_server
from serving import Server, wait_for

from assay.errors import AssayError
from assay.server.endpoint import Endpoint


@pytest.fixture
def fresh(tmp_path):
    return Server(tmp_path)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"host": "0.0.0.0"}, "in the clear"),
        ({"host": "::"}, "in the clear"),
        ({"host": ""}, "all addresses"),
        ({"host": "127.0.0.1", "certificate": "a.pem"}, "go together"),
        ({"host": "127.0.0.1", "proxies": ("*",)}, "IP address"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_listens(settings, words):
    with pytest.raises(AssayError, match=words):
        Endpoint(port=0, **settings)


@pytest.mark.parametrize(
    ("certificate", "key", "words"),
    [
        ("missing.pem", "key.pem", "Cannot read"),
        ("text.pem", "key.pem", "must be PEM"),
        ("key.pem", "certificate.pem", "must be PEM"),
        ("certificate.pem", "other.pem", "not the key of"),
        ("certificate.pem", "locked.pem", "passphrase"),
    ],
)
def test_a_bad_certificate_is_explained(fresh, certificate, key, words):
    (fresh.root / "text.pem").write_text("hello")
    trustme.CA().private_key_pem.write_to_path(fresh.root / "other.pem")
    locked = serialization.load_pem_private_key(fresh.key.read_bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"word")
    )
    (fresh.root / "locked.pem").write_bytes(locked)
    options = "--port", 0, "--tls-cert", certificate, "--tls-key", key
    assert words in assay("serve", *options, cwd=fresh.root, env=fresh.local_env, status=2).stderr


def test_a_busy_port_is_explained(fresh):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "in use" in assay("serve", "--port", busy.getsockname()[1], env=fresh.local_env, status=2).stderr


def test_a_first_start_behind_a_proxy(fresh):
    fresh.url = fresh.url.replace("https", "http")
    with fresh.running("--proxy", "127.0.0.1", "--workers", 0):
        assert "assay user add NAME --role admin" in fresh.log.read_text()
        assert fresh.request("GET", "/api/runs").status_code == 401
        fresh.add_admin()
        fresh.request("GET", "/api/runs", headers={"X-Forwarded-For": "127.0.0.8, 127.0.0.9"})
        wait_for(lambda: " 127.0.0.9 admin list_runs 200 " in fresh.log.read_text())


def test_a_fault_of_its_own_shows_no_details(fresh):
    fresh.add_admin()
    with fresh.running(*fresh.tls_options, "--workers", 0):
        with sqlite3.connect(fresh.root / "home" / "workspace.sqlite") as database:
            database.execute("UPDATE users SET password_hash = 's3cret'")
        reply = fresh.request("GET", "/api/runs")
    assert (reply.status_code, reply.json()) == (500, {"message": "The server failed. Its log says where."})
    assert "authentication.py" in fresh.log.read_text()
    assert "s3cret" not in fresh.log.read_text()


def test_sigterm_ends_the_runs_and_keeps_the_queue(fresh):
    fresh.add_admin()
    with fresh.running():
        client = fresh.client()
        client.add_source("files", str(fresh.files))
        fresh.add_endless_job()
        runs = [client.submit_job("Endless") for _ in range(3)]
        wait_for(lambda: client.get_run(runs[1].id).status == "running")
    assert fresh.process.returncode == 0
    assert "Traceback" not in fresh.log.read_text()
    with sqlite3.connect(fresh.root / "home" / "workspace.sqlite") as database:
        assert [row[0] for row in database.execute("SELECT status FROM runs ORDER BY id")] == ["failed"] * 2 + [
            "queued"
        ]
    assert [file.name for file in fresh.files.iterdir()] == ["endless.sqlite"]


def test_two_servers_share_a_workspace_in_postgres(fresh, tmp_path_factory):
    other = Server(tmp_path_factory.mktemp("other"))
    (fresh.files / "a.csv").write_text("id\n1\n")
    with contextlib.ExitStack() as postgres:
        url = postgres.enter_context(postgres_server()).url()
        fresh.local_env["ASSAY_DATABASE_URL"] = other.local_env["ASSAY_DATABASE_URL"] = url
        fresh.add_admin()
        with fresh.running(*fresh.tls_options, "--workers", 0):
            with other.running():
                fresh.client().add_source("files", str(fresh.files))
                fresh.client().add_job("steps: [{use: read, source: files/a.csv}, {use: profile}]")
                fresh.assay("job", "execute", "--j", "job", "--w", "true")
                assert 'assay_runs{status="succeeded"} 1.0' in other.request("GET", "/api/metrics").text
            postgres.close()
            assert fresh.request("GET", "/api/health", user=None).status_code == 503
            assert fresh.request("GET", "/api/runs").status_code == 503
    assert "s3cr" not in fresh.log.read_text()
