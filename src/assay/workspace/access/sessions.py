"""Who is signed in to the console, and the link that makes the first admin. Only digests of secrets are stored."""

import secrets
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from assay.workspace import audit
from assay.workspace.access.authentication import forget_failures, hash_password, token_digest
from assay.workspace.model import Caller, NotFoundError
from assay.workspace.names import check_new_name
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.access import invitations, sessions, users

SESSION = timedelta(hours=12)
INVITATION = timedelta(days=1)


def open_session(database: Database, user: Any) -> str:
    """Starts a session, and returns its secret. `user` is the row that `password_user` returned."""
    secret = secrets.token_urlsafe(32)
    values = {"digest": token_digest(secret), "user": user.name, "password_digest": token_digest(user.password_hash)}
    with database.transaction() as connection:
        now = clock(connection)
        connection.execute(sessions.delete().where(sessions.c.ends <= now))
        connection.execute(sessions.insert().values(**values, ends=now + SESSION))
    return secret


def session_caller(database: Database, secret: str) -> Caller | None:
    query = sa.select(users, sessions.c.password_digest).join(sessions).filter_by(digest=token_digest(secret))
    with database.read() as connection:
        user = connection.execute(query.where(sessions.c.ends > clock(connection))).first()
    return Caller(user.name, user.role) if user and user.password_digest == token_digest(user.password_hash) else None


def close_session(database: Database, secret: str) -> None:
    with database.transaction() as connection:
        connection.execute(sessions.delete().filter_by(digest=token_digest(secret)))


def has_users(database: Database) -> bool:
    with database.read() as connection:
        return bool(connection.scalar(sa.select(users.c.name).limit(1)))


def invite(database: Database) -> str | None:
    """Returns a new secret that makes the first admin, or None once a user exists. Earlier secrets stop working."""
    secret = None if has_users(database) else secrets.token_urlsafe(32)
    with database.transaction() as connection:
        connection.execute(invitations.delete())
        if secret:
            connection.execute(
                invitations.insert(), {"digest": token_digest(secret), "ends": clock(connection) + INVITATION}
            )
    return secret


def check_invitation(database: Database, secret: str) -> None:
    with database.read() as connection:
        _check(connection, secret)


def accept_invitation(database: Database, secret: str, name: str, password: str) -> None:
    check_invitation(database, secret)  # before the costly hash
    values = {"name": name, "role": "admin", "password_hash": hash_password(password)}
    with database.transaction(exclusive=True) as connection:
        _check(connection, secret)
        check_new_name(connection, users, name)
        connection.execute(invitations.delete())
        connection.execute(users.insert().values(**values, created=clock(connection)))
        forget_failures(connection, name)
        audit.record(connection, name, "add", f"user:{name}", None, {"role": "admin", "password": audit.Hidden("set")})


def _check(connection: sa.Connection, secret: str) -> None:
    valid = invitations.c.digest == token_digest(secret), invitations.c.ends > clock(connection)
    if not connection.scalar(sa.select(invitations.c.digest).where(*valid, ~sa.exists(users.select()))):
        raise NotFoundError(
            "This link has been used, or is out of date. While nobody can sign in, `assay serve` prints a new one "
            "at each start."
        )
