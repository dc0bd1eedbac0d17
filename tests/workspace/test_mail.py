import socket
import ssl
import subprocess

import pytest
from aiosmtpd.smtp import AuthResult
from mailing import TO, mail_server
from running import add_job, ended, log_of, people, read, remote, run_here, until, working, write

from assay.errors import AssayError
from assay.workspace.runs import mail, queue
from assay.workspace.worker.worker import Worker


@pytest.fixture
def job(service, files):
    name = "Büro =?utf-8?q?=0ABcc:_eve@example.org?="
    return add_job(service, name, read(people(files / "people.csv")), write(files / "out.csv"))


def test_every_end_is_mailed_once(service, job, monkeypatch):
    olga = remote(service)
    reaped, cancelled, succeeded = (olga.submit_job(job, notify=TO) for _ in range(3))
    olga.submit_job(job)
    queue.claim(service.database, "gone", lease=-1)
    olga.cancel_run(cancelled.id)
    with mail_server(monkeypatch) as inbox:
        (local,) = run_here(service, [service.submit_job(job, notify=TO)])
        assert len(inbox) == 1
        with working(service.database), working(service.database, 0):
            until(lambda: all("Emailed" in log_of(olga, run) for run in (reaped, cancelled, succeeded)))
    ends = {reaped.id: "failed", cancelled.id: "cancelled", succeeded.id: "succeeded", local.id: "succeeded"}
    subjects = [f"Assay run {run} {status}: {job.replace('=?', '= ?')}" for run, status in ends.items()]
    assert sorted(message["Subject"] for _, message in inbox) == subjects
    assert all(to == TO and "Bcc" not in message for to, message in inbox)
    assert "Records: 3 read" in inbox[0][1].get_content()


def test_a_silent_mail_server_holds_no_run_up(service, job, monkeypatch):
    with working(service.database, 1), socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ASSAY_SMTP_HOST", "127.0.0.1")
        monkeypatch.setenv("ASSAY_SMTP_PORT", str(silent.getsockname()[1]))
        first = remote(service).submit_job(job, notify=TO)
        with silent.accept()[0]:
            assert ended(service, remote(service).submit_job(job)).status == "succeeded"
            assert "email" not in log_of(service, first)
        until(lambda: "No email was sent" in log_of(service, first))
    assert service.get_run(first.id).status == "succeeded"


def test_a_password_goes_only_to_a_trusted_server(service, job, monkeypatch, tmp_path):
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"]
    make = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", *names]
    subprocess.run(make, cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "cert", tmp_path / "key")
    sign_ins = []

    def note():
        run = service.cancel_run(service.submit_job(job, notify=TO).id)
        mail.send_next(service.database)
        return log_of(service, run)

    def sign_in(*arguments):
        sign_ins.append(arguments[-1].password)
        return AuthResult(success=True)

    assert "Set ASSAY_SMTP_HOST" in note()
    with mail_server(monkeypatch, tls_context=tls, auth_required=True, authenticator=sign_in):
        for name, value in {"SECURITY": "starttls", "USER": "assay", "PASSWORD": "pass word"}.items():
            monkeypatch.setenv(f"ASSAY_SMTP_{name}", value)
        assert "certificate verify failed" in note()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert "Emailed" in note()
    assert sign_ins == [b"pass word"]


@pytest.mark.parametrize(
    ("name", "value"), [("HOST", "127.0.0.1:25"), ("PORT", "x"), ("SECURITY", "ssl"), ("USER", "u"), ("FROM", "me")]
)
def test_wrong_settings_are_refused_at_the_start(database, monkeypatch, name, value):
    monkeypatch.setenv("ASSAY_SMTP_HOST", "127.0.0.1")
    monkeypatch.setenv(f"ASSAY_SMTP_{name}", value)
    with pytest.raises(AssayError, match=f"ASSAY_SMTP_{name}"):
        Worker(database, 0)
