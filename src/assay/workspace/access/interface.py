"""The operations on users and tokens."""

from typing import Protocol

from assay.workspace.declarations import PAGE, operation
from assay.workspace.model import Role, Token, User


class Access(Protocol):
    @operation("GET /users", "admin")
    def list_users(self, after: str = "", limit: int = PAGE) -> list[User]:
        """Lists users by name."""

    @operation("POST /users", "admin")
    def add_user(self, name: str, role: Role, password: str) -> User:
        """Adds a user. It takes a password sign-in."""

    @operation("PATCH /users/{name}", "viewer")
    def set_user(self, name: str, role: Role | None = None, password: str | None = None) -> User:
        """Changes a role or a password. Only admins change roles, or others' passwords. It takes a password sign-in."""

    @operation("DELETE /users/{name}", "admin")
    def remove_user(self, name: str) -> None:
        """Removes a user, with their tokens. Their schedules stop."""

    @operation("GET /tokens", "viewer")
    def list_tokens(self, after: int = 0, limit: int = PAGE) -> list[Token]:
        """Lists your tokens; for an admin, everyone's."""

    @operation("POST /tokens", "viewer")
    def add_token(self, label: str, user: str | None = None) -> Token:
        """Makes a token, shown this once. Only admins make them for others. It takes a password sign-in."""

    @operation("DELETE /tokens/{id}", "viewer")
    def revoke_token(self, id: int) -> None:
        """Revokes a token at once."""
