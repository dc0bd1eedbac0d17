"""Email, above all about ended runs. It is sent apart from the runs, so no mail server can hold one up."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import formatdate, make_msgid, parseaddr
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.report.text import printable
from assay.runs import Records
from assay.workspace.protocol import is_loopback
from assay.workspace.runs import queue
from assay.workspace.runs.model import counts, ending
from assay.workspace.store.database import Database
from assay.workspace.store.schema.runs import runs

MOST_RECIPIENTS = 50
_TIMEOUT_SECONDS = 20
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_ADDRESS = re.compile(r"(?!.*=\?)[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[\w.-]{1,253}", re.ASCII)


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    security: str
    user: str
    password: str = field(repr=False)
    sender: str


def settings() -> Settings | None:
    """Returns the mail server that the environment names, or None if it names none. The server is not contacted."""
    given = [
        os.environ.get(f"ASSAY_SMTP_{name}", "") for name in ("HOST", "PORT", "SECURITY", "USER", "PASSWORD", "FROM")
    ]
    if not any(given):
        return None
    host, port, security, user, password, sender = given
    if not re.fullmatch(r"[\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*", host):
        raise AssayError("Set ASSAY_SMTP_HOST to the mail server's name or address, with no scheme or port.")
    if port and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise AssayError(f"ASSAY_SMTP_PORT takes a number from 1 to 65535, not {port!r}.")
    security = security.lower() or ("none" if is_loopback(host) else "starttls")
    if security not in _PORTS:
        raise unknown_name("ASSAY_SMTP_SECURITY", security, _PORTS)
    if bool(user) != bool(password):
        raise AssayError("Set both ASSAY_SMTP_USER and ASSAY_SMTP_PASSWORD, or neither.")
    if user and security == "none" and not is_loopback(host):
        raise AssayError("The password would travel in the clear. Set ASSAY_SMTP_SECURITY to starttls or tls.")
    if not (user + password).isascii():
        raise AssayError("ASSAY_SMTP_USER and ASSAY_SMTP_PASSWORD take only ASCII characters.")
    if sender and not (sender.isprintable() and _ADDRESS.fullmatch(parseaddr(sender)[1])):
        raise AssayError(f"ASSAY_SMTP_FROM takes an address such as assay@example.org, not {sender!r}.")
    return Settings(host, int(port or _PORTS[security]), security, user, password, sender)


def recipients(addresses: Sequence[str] | None) -> list[str]:
    if len(addresses or ()) > MOST_RECIPIENTS:
        raise AssayError(f"At most {MOST_RECIPIENTS} addresses can be notified. Use a mailing list.")
    for address in addresses or ():
        if not _ADDRESS.fullmatch(address):
            raise AssayError(f"{address!r} is no email address. Give each by itself, as in name@example.org.")
    return list(dict.fromkeys(addresses or ()))


def send_next(database: Database, among: Sequence[int] | None = None) -> bool:
    """Tries once to send an email that is due about a run, or about one `among` these, and says whether one was due.

    The run's log says how it went.
    """
    is_due = runs.c.is_mail_due == sa.true()
    with database.read() as connection:
        due = connection.scalars(sa.select(runs.c.id).where(is_due))
        first = min((run for run in due if among is None or run in among), default=None)
    if first is None:
        return False
    with database.transaction() as connection:
        take = runs.update().where(runs.c.id == first, is_due).values(is_mail_due=False)
        run = connection.execute(take.returning(runs)).first()
    if run:
        subject = f"Assay run {run.id} {ending(run.status, run.passed, run.warnings)}: {run.name}"
        note = try_to_send(run.notify, subject, _text(run))
        with database.transaction() as connection:
            queue.log(connection, run.id, [note])
    return True


def try_to_send(to: list[str], subject: str, text: str) -> str:
    """Returns a line for a log, which says how it went."""
    try:
        refused = _send(to, subject, text)
    except (AssayError, OSError, ValueError) as error:
        return f"No email was sent: {printable(str(error))}"
    return f"The mail server refused {', '.join(refused)}." if refused else f"Emailed {', '.join(to)}."


def _send(to: list[str], subject: str, text: str) -> list[str]:
    """Sends one message, and returns the addresses that the server refused."""
    import smtplib
    import socket
    import ssl
    from email.message import EmailMessage

    if not (smtp := settings()):
        raise AssayError("Set ASSAY_SMTP_HOST for each server and worker.")

    machine = socket.gethostname()
    message = EmailMessage()
    message["From"] = smtp.sender or f"assay@{machine}"
    message["To"] = ", ".join(to)
    # The email package would decode a name that looks like an encoded word, line breaks and all.
    message["Subject"] = printable(subject).replace("=?", "= ?")
    message["Date"] = formatdate()
    message["Message-ID"] = make_msgid(domain=machine)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text, cte="quoted-printable")

    secure: dict[str, Any] = {"context": ssl.create_default_context()} if smtp.security == "tls" else {}
    connect = smtplib.SMTP_SSL if secure else smtplib.SMTP
    with connect(smtp.host, smtp.port, machine, timeout=_TIMEOUT_SECONDS, **secure) as server:
        if smtp.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        if smtp.user:
            server.login(smtp.user, smtp.password)
        return list(server.send_message(message, to_addrs=to))


def _text(run: sa.Row[Any]) -> str:
    """Returns the body of a run's email. It leaves the error out, since that may quote data to any address."""
    facts = {"Name": printable(run.name), "Status": run.status}
    if run.passed is not None:
        facts["Verdict"] = "passed" if run.passed else "failed"
    facts["User"] = printable(run.user)
    if run.started:
        facts["Started"] = as_utc(run.started)
    facts["Ended"] = as_utc(run.ended)
    if run.records:
        facts["Records"] = counts(Records(**run.records))
    lines = [f"{name}: {fact}" for name, fact in facts.items()]
    lines += [f"Warning: {each}" for each in run.warnings or ()]
    return "\n".join(lines) + f"\n\nSee more with: assay runs show {run.id}\n"


def as_utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
