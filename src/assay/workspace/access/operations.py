"""Users and their tokens."""

import secrets
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.workspace import audit
from assay.workspace.access.authentication import forget_failures, hash_password, token_digest
from assay.workspace.area import Area, as_model, named, page
from assay.workspace.declarations import PAGE
from assay.workspace.model import ROLES, ConflictError, NotAllowedError, NotFoundError, Role, Token, User
from assay.workspace.names import check_new_name
from assay.workspace.runs import schedules
from assay.workspace.store.database import clock
from assay.workspace.store.schema.access import tokens, users


class UserOperations(Area):
    def list_users(self, after: str = "", limit: int = PAGE) -> list[User]:
        return self._all(User, page(users, "name", after, limit))

    def add_user(self, name: str, role: Role, password: str) -> User:
        self._require_password("add a user")
        values = {"name": name, "role": _valid(role), "password_hash": hash_password(password)}
        with self._changing() as connection:
            check_new_name(connection, users, name)
            row = connection.execute(users.insert().values(created=clock(connection), **values).returning(users)).one()
            forget_failures(connection, name)
            audit.record(connection, self.caller.name, "add", f"user:{name}", None, _properties(row))
        return as_model(User, row)

    def set_user(self, name: str, role: Role | None = None, password: str | None = None) -> User:
        self._require_password("change a password or a role")
        if role is not None or name != self.caller.name:
            self.require("admin", "change a role, or another user's password")
        values: dict[str, str] = {} if role is None else {"role": _valid(role)}
        if password is not None:
            values["password_hash"] = hash_password(password)
        with self._changing() as connection:
            old = named(connection, users, name)
            if role not in (None, "admin"):
                self._keep_an_admin(connection, old)
            connection.execute(users.update().where(users.c.name == name).values(name=name, **values))
            new = named(connection, users, name)
            audit.record(connection, self.caller.name, "set", f"user:{name}", _properties(old), _properties(new))
            if password is not None:
                forget_failures(connection, name)
            if role == "viewer":
                self._stop_schedules(connection, name, f"The user {name!r} may no longer run jobs.")
        return as_model(User, new)

    def remove_user(self, name: str) -> None:
        with self._changing() as connection:
            old = named(connection, users, name)
            self._keep_an_admin(connection, old)
            connection.execute(users.delete().where(users.c.name == name))
            audit.record(connection, self.caller.name, "remove", f"user:{name}", _properties(old), None)
            self._stop_schedules(connection, name, f"The user {name!r} was removed.")

    def list_tokens(self, after: int = 0, limit: int = PAGE) -> list[Token]:
        return self._all(Token, page(tokens, "id", after, limit).where(self._own_tokens()))

    def add_token(self, label: str, user: str | None = None) -> Token:
        self._require_password("make a token")
        if user not in (None, self.caller.name):
            self.require("admin", "make a token for another user")
        if user is None and self.caller.is_local:
            raise AssayError("A token acts as one of the server's users. Name one with --user NAME.")
        secret = f"assay_{secrets.token_urlsafe(32)}"
        with self._changing() as connection:
            owner = named(connection, users, user or self.caller.name).name
            values = {"user": owner, "label": label, "digest": token_digest(secret), "created": clock(connection)}
            row = connection.execute(tokens.insert().returning(tokens), values).one()
            audit.record(connection, self.caller.name, "add", f"token:{row.id}", None, {"user": owner, "label": label})
        return replace(as_model(Token, row), secret=secret)

    def revoke_token(self, id: int) -> None:
        revoke = tokens.delete().where(tokens.c.id == id, self._own_tokens()).returning(tokens.c.user, tokens.c.label)
        with self._changing() as connection:
            if not (old := connection.execute(revoke).first()):
                raise NotFoundError(f"There is no token {id}. See `assay token list`.")
            audit.record(connection, self.caller.name, "remove", f"token:{id}", old._asdict(), None)

    def _require_password(self, purpose: str) -> None:
        """Refuses a token, which if it leaked could otherwise make a way in that still works once it is revoked."""
        if self.caller.has_token:
            raise NotAllowedError(
                f"A token may not {purpose}. Sign in with a password: set ASSAY_USER and ASSAY_PASSWORD, "
                "and not ASSAY_TOKEN."
            )

    def _own_tokens(self) -> sa.ColumnElement[bool]:
        return sa.true() if self.caller.role == "admin" else tokens.c.user == self.caller.name

    def _keep_an_admin(self, connection: sa.Connection, user: Any) -> None:
        another = sa.select(users.c.name).where(users.c.role == "admin", users.c.name != user.name).limit(1)
        if user.role == "admin" and not self.caller.is_local and not connection.scalar(another):
            raise ConflictError(f"{user.name!r} is the last admin. Make another user an admin first.")

    def _stop_schedules(self, connection: sa.Connection, user: str, reason: str) -> None:
        """Stops the user's schedules at once. By their next firing, a new user might have taken the name."""
        schedules.stop(connection, self.caller.name, reason, user=user, is_local=False)


def _valid(role: Role) -> Role:
    if role not in ROLES:
        raise unknown_name("role", role, ROLES)
    return role


def _properties(user: Any) -> audit.Properties:
    return {"role": user.role, "password": audit.Hidden(user.password_hash)}
