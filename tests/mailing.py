"""A real mail server on loopback."""

import contextlib
import email
import email.policy

from aiosmtpd.controller import Controller
from servers import free_port

TO = ["ann@example.org", "bob@example.org"]


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"


@contextlib.contextmanager
def mail_server(monkeypatch, **options):
    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=free_port(), **options)
    monkeypatch.setenv("ASSAY_SMTP_HOST", "127.0.0.1")
    monkeypatch.setenv("ASSAY_SMTP_PORT", str(server.port))
    server.start()
    try:
        yield inbox
    finally:
        server.stop()
