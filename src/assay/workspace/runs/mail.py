"""Email about ended runs and overdue groups. It is sent apart from the runs, so no mail server can hold one up."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import formatdate, make_msgid, parseaddr
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.report.text import printable
from assay.workspace import audit
from assay.workspace.groups.standing import take_overdue
from assay.workspace.protocol import is_loopback
from assay.workspace.runs import queue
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
    """None if there are none. No server is asked."""
    host, port, security, user, password, sender = given = [
        os.environ.get(f"ASSAY_SMTP_{name}", "") for name in ("HOST", "PORT", "SECURITY", "USER", "PASSWORD", "FROM")
    ]
    if not any(given):
        return None
    if not re.fullmatch(r"[\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*", host):
        raise AssayError("Set ASSAY_SMTP_HOST to the mail server's name or address, with no scheme or port.")
    if port and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise AssayError(f"ASSAY_SMTP_PORT takes a number from 1 to 65535, not {port!r}.")
    if (security := security.lower() or ("none" if is_loopback(host) else "starttls")) not in _PORTS:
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
    """Tries one email that is due, once; with `among`, only about these runs. False if none was due."""
    return _tell_of_run(database, among) or (among is None and _tell_of_overdue(database))


def _tell_of_run(database: Database, among: Sequence[int] | None) -> bool:
    """The run's log says how that went."""
    is_due = runs.c.is_mail_due == sa.true()
    with database.read() as connection:
        due = connection.scalars(sa.select(runs.c.id).where(is_due))
        if (first := min((run for run in due if among is None or run in among), default=None)) is None:
            return False
    with database.transaction() as connection:
        take = runs.update().where(runs.c.id == first, is_due).values(is_mail_due=False)
        run = connection.execute(take.returning(runs)).first()
    if run:
        note = _try(run.notify, f"Assay run {run.id} {run.status}: {run.name}", _text(run))
        with database.transaction() as connection:
            queue.log(connection, run.id, [note])
    return True


def _tell_of_overdue(database: Database) -> bool:
    """The audit log says how that went."""
    if (group := take_overdue(database)) is None:
        return False
    state = f"Its oldest table is as of {_time(group.as_of)}." if group.as_of else "It has published nothing yet."
    text = (
        f"The table group {group.name} is overdue. {state}\n"
        "You get no further email about this until it has been fresh again.\n\n"
        f"See more with: assay ingest status {shlex.quote(group.name)}\n"
    )
    note = _try(group.notify, f"Assay table group overdue: {group.name}", text)
    with database.transaction(exclusive=True) as connection:
        audit.record(connection, "assay", "overdue", f"group:{group.name}", {}, {"email": note})
    return True


def _try(to: list[str], subject: str, text: str) -> str:
    try:
        refused = _send(to, subject, text)
    except (AssayError, OSError, ValueError) as error:
        return f"No email was sent: {printable(str(error))}"
    return f"The mail server refused {', '.join(refused)}." if refused else f"Emailed {', '.join(to)}."


def _send(to: list[str], subject: str, text: str) -> list[str]:
    """Gives the addresses that were refused."""
    import smtplib
    import socket
    import ssl
    from email.message import EmailMessage

    if not (smtp := settings()):
        raise AssayError("Set ASSAY_SMTP_HOST for each server and worker.")

    machine = socket.gethostname()
    message = EmailMessage()
    message["From"], message["To"] = smtp.sender or f"assay@{machine}", ", ".join(to)
    # The email package would decode a name that looks like an encoded word, line breaks and all.
    message["Subject"] = printable(subject).replace("=?", "= ?")
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=machine)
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
    """It leaves the error out, since that may quote the data, and anyone's address may be given."""
    facts = {"Name": printable(run.name), "Status": run.status, "User": printable(run.user)}
    for name, moment in (("Started", run.started), ("Ended", run.ended)):
        facts |= {name: _time(moment)} if moment else {}
    facts |= {f"Records {kind}": f"{count:,}" for kind, count in (run.records or {}).items()}
    return "".join(f"{name}: {fact}\n" for name, fact in facts.items()) + f"\nSee more with: assay runs show {run.id}\n"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
